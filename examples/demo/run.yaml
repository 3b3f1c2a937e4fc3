apiVersion: pinfold.dev/v1alpha1
kind: AgentRun
metadata: {name: demo}
spec:
  agent: demo
  input: Where are you running? Run `echo "pod $(uname -n), user $(id -u), directory $PWD"` and tell me.
