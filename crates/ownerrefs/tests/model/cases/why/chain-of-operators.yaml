# Only the last dependent gets a remedy, as the operator of its owner should then carry on.
run: [why cluster/edge]
objects:
  Cluster edge: {deleted: 1h, finalizers: [cluster.cluster.x-k8s.io]}
  Machine edge-1: {deleted: 1h, finalizers: [machine.cluster.x-k8s.io], owners: [Cluster edge]}
