# CAPM3 up to 1.13 reserves a host with a label alone.
run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition machinedeployments.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  CustomResourceDefinition kubeadmcontrolplanes.controlplane.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  MachineDeployment workers: {owners: [Cluster edge]}
  KubeadmControlPlane edge: {owners: [Cluster edge]}
  BareMetalHost worker: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-workers}}
  BareMetalHost master: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: cp-edge}}
  BareMetalHost pool-is-gone: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-gone}}
