# The chart's values on the local cluster. `make up` adds the images.
sandboxes:
  runtimeClassName: pinfold-runc
agentcore:
  enabled: true
