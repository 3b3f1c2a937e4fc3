kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# With a second node, kind keeps the control plane's taint, so sandboxes never share a node with the API server.
nodes:
- role: control-plane
- role: worker
kubeadmConfigPatches:
- |
  kind: KubeletConfiguration
  podPidsLimit: 4096
  maxPods: 250
  volumeStatsAggPeriod: 5s
