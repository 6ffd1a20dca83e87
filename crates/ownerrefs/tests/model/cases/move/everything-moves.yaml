# clusterctl finds a Cluster's Secrets by name, its binding by `clusterName`, and labelled objects.
run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition clusterresourcesetbindings.addons.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  ClusterResourceSetBinding edge: {spec: {clusterName: edge}}
  Secret edge-kubeconfig:
  BareMetalHost host: {owners: [Machine edge-1], spec: {bmc: {credentialsName: bmc}}}
  Secret bmc: {owners: [BareMetalHost host]}
  ConfigMap picked: {labels: {cluster.x-k8s.io/cluster-name: edge, clusterctl.cluster.x-k8s.io/move: ""}}
  ConfigMap root: {labels: {cluster.x-k8s.io/cluster-name: edge, clusterctl.cluster.x-k8s.io/move-hierarchy: ""}}
  ConfigMap below-root: {owners: [ConfigMap root]}
  ConfigMap unrelated:
