apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $NODE_IP}
nodeRegistration: {name: $NODE_NAME, criSocket: "unix://$CONTAINERD_SOCKET"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: pinfold
kubernetesVersion: $KUBERNETES
certificatesDir: "$PKI"
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: $SERVICE_CIDR}
