run: [check]
objects:
  Metal3Machine node:
  Metal3Machine other/far:
  Cluster edge:
  BareMetalHost used: {spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: node}}}
  BareMetalHost used-from-afar: {spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: far, namespace: other}}}
  BareMetalHost spare:
  BareMetalHost machine-is-gone: {spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: gone}}}
  BareMetalHost cluster-is-gone:
    spec: {consumerRef: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: gone}}
  BareMetalHost reserved-by-hand:
    spec: {consumerRef: {apiVersion: example.io/v1, kind: Reservation, name: lab}}
