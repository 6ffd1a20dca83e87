# A Cluster moves only after its ClusterClass.
run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition clusterclasses.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  Widget platform:
  ClusterClass standard: {owners: [Widget platform]}
  Cluster edge: {spec: {topology: {classRef: {name: standard}}}}
