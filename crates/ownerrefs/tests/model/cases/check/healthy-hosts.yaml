run: [check]
with: [capm3, bmh-ownerref, guard]
objects:
  Metal3Machine node: {finalizers: [kinship.dev/bmh-ownerref]}
  Cluster edge:
  BareMetalHost used: {owners: [Metal3Machine node], spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: node}}}
  BareMetalHost reserved:
    spec: {consumerRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}}
