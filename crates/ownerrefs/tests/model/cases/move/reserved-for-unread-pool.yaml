run: [preflight --move]
unread: [MachineDeployment, KubeadmControlPlane]
with: [cluster-api]
objects:
  CustomResourceDefinition machinedeployments.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  CustomResourceDefinition kubeadmcontrolplanes.controlplane.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  MachineDeployment workers: {owners: [Cluster edge]}
  KubeadmControlPlane edge: {owners: [Cluster edge]}
  BareMetalHost worker: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-workers}}
  BareMetalHost master: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: cp-edge}}
