run: [preflight --move]
with: [cluster-api]
objects:
  Secret edge-apiserver-etcd-client:
  ConfigMap labelled: {labels: {cluster.x-k8s.io/cluster-name: edge}}
  ConfigMap picked: {labels: {cluster.x-k8s.io/cluster-name: edge, clusterctl.cluster.x-k8s.io/move: ""}}
  ConfigMap below-picked: {owners: [ConfigMap picked]}
