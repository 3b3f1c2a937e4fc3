# The scripted model follows these directives. A real one would be told only that K-58 is late.
apiVersion: pinfold.dev/v1alpha1
kind: AgentRun
metadata: {name: late-parcel}
spec:
  agent: support
  input: |
    /call find_parcel {"parcel": "K-58"}
    /call delegate_cashier {"task": "/call refund {\"parcel\": \"K-58\", \"amount\": 12}"}
