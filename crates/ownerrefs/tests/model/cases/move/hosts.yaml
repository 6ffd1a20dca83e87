run: [preflight --move]
with: [cluster-api]
objects:
  BareMetalHost consumed:
    spec: {consumerRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, name: edge-1}, bmc: {credentialsName: own}}
  Secret own:
  BareMetalHost reserved: {spec: {consumerRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}}}
  BareMetalHost linked: {owners: [Machine edge-1], spec: {bmc: {credentialsName: shared}}}
  BareMetalHost spare: {spec: {bmc: {credentialsName: shared}}}
  Secret shared: {owners: [BareMetalHost linked, BareMetalHost spare]}
