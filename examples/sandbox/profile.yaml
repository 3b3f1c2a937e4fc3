apiVersion: pinfold.dev/v1alpha1
kind: SandboxProfile
metadata: {name: own}
spec:
  namespaceSelector: {}
  # The digest that your registry reported for the image built from the Dockerfile here.
  image: registry.example.com/own@sha256:0000000000000000000000000000000000000000000000000000000000000000
  warm: {min: 1, max: 5}
