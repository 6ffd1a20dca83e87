# CAPM3 1.14 lifts the annotation only from the host of a machine.
run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition metal3machines.infrastructure.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  Metal3Machine edge-1: {owners: [Machine edge-1]}
  BareMetalHost used:
    owners: [Metal3Machine edge-1]
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
    spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: edge-1}}
  BareMetalHost reserved:
    labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ""}
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
    spec: {consumerRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}}
  BareMetalHost machine-is-gone:
    labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ""}
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
    spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: gone}}
  BareMetalHost spare-that-moves:
    labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ""}
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
  BareMetalHost spare-that-stays:
    annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}
