run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition clusterclasses.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  Cluster edge: {spec: {paused: true}}
  Cluster annotated: {annotations: {cluster.x-k8s.io/paused: ""}}
  Cluster running: {spec: {paused: false}}
  ClusterClass standard: {annotations: {cluster.x-k8s.io/paused: ""}}
