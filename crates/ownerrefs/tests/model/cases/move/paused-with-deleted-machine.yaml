# Unpausing would deprovision the machine's host, so that is not advised.
run: [preflight --move]
with: [cluster-api]
objects:
  Cluster edge: {spec: {paused: true}}
  Machine edge-1: {deleted: 1h, finalizers: [machine.cluster.x-k8s.io]}
