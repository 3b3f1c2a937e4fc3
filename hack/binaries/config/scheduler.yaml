apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: "$CONFIG/scheduler.conf", qps: 200, burst: 400}
leaderElection: {leaderElect: false}
