# A machine that could not be read may well lift the annotation.
run: [preflight --move]
with: [cluster-api]
unread: [Metal3Machine]
objects:
  CustomResourceDefinition metal3machines.infrastructure.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  BareMetalHost used:
    labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ""}
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
    spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: edge-1}}
