# A Machine belongs to its Cluster by a label or by a reference.
run: [why]
objects:
  Cluster edge: {spec: {paused: true}}
  Machine labelled: {deleted: 1h, finalizers: [machine.cluster.x-k8s.io], labels: {cluster.x-k8s.io/cluster-name: edge}}
  Machine owned: {deleted: 1h, finalizers: [machine.cluster.x-k8s.io], owners: [Cluster edge]}
