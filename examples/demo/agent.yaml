apiVersion: pinfold.dev/v1alpha1
kind: Agent
metadata: {name: demo}
spec:
  model: {provider: scripted, name: scripted}
  instructions: Answer questions about your sandbox by running commands in it.
  builtinTools: [shell, files]
