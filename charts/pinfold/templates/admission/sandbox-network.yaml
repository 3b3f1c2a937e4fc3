# NetworkPolicies only add up, so any other policy in this namespace could open the sandboxes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-sandbox-network
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Values.sandboxes.namespace | quote }}}
    resourceRules:
    - {apiGroups: [networking.k8s.io], apiVersions: ["*"], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
  validations:
  - expression: >-
      request.userInfo.username == {{ include "pinfold.user" (list $ "operator") }} ||
      (request.operation == 'DELETE' && has(namespaceObject.metadata.deletionTimestamp))
    reason: Forbidden
    message: only Pinfold's operator may write NetworkPolicies in the sandbox namespace
---
{{ include "pinfold.bindPolicy" "pinfold-sandbox-network" }}
