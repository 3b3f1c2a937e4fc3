# The ordinary runtime, so sandboxes here share the node's kernel. In production, name a class for gVisor or Kata.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: pinfold-runc}
handler: runc
