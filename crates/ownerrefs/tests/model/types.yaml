# The kinds that a case can use. types.rs describes the fields.
ConfigMap: {short: cm}
Endpoints: {plural: endpoints}
Event: {}
Namespace:
  {short: ns, clusterScoped: true, defaults: {spec: {finalizers: [kubernetes]}}}
Node:
  {clusterScoped: true, defaults: {status: {conditions: [{type: Ready, status: "True"}]}}}
PersistentVolume:
  short: pv
  clusterScoped: true
  defaults: {metadata: {finalizers: [kubernetes.io/pv-protection]}}
PersistentVolumeClaim:
  {short: pvc, defaults: {metadata: {finalizers: [kubernetes.io/pvc-protection]}}}
Pod:
  defaults: {spec: {nodeName: node-1}, status: {phase: Running}}
  whenDeleted: {metadata: {deletionGracePeriodSeconds: 30}}
Secret: {}
Service: {short: svc}
ServiceAccount: {short: sa}

DaemonSet: {group: apps}
Deployment: {group: apps, short: deploy}
ReplicaSet: {group: apps, short: rs}
StatefulSet: {group: apps, short: sts}
ControllerRevision: {group: apps}
CronJob: {group: batch}
Job: {group: batch}
EndpointSlice: {group: discovery.k8s.io}
PriorityClass: {group: scheduling.k8s.io, plural: priorityclasses, clusterScoped: true}
CSIDriver: {group: storage.k8s.io, clusterScoped: true}
StorageClass: {group: storage.k8s.io, plural: storageclasses, short: sc, clusterScoped: true}
VolumeAttachment: {group: storage.k8s.io, clusterScoped: true}
VolumeAttributesClass:
  {group: storage.k8s.io, plural: volumeattributesclasses, clusterScoped: true}

ClusterRole: {group: rbac.authorization.k8s.io, clusterScoped: true}
ClusterRoleBinding: {group: rbac.authorization.k8s.io, clusterScoped: true}
Role: {group: rbac.authorization.k8s.io}
RoleBinding: {group: rbac.authorization.k8s.io}

MutatingWebhookConfiguration: {group: admissionregistration.k8s.io, clusterScoped: true}
ValidatingWebhookConfiguration: {group: admissionregistration.k8s.io, clusterScoped: true}
ValidatingAdmissionPolicy:
  {group: admissionregistration.k8s.io, plural: validatingadmissionpolicies, clusterScoped: true}
ValidatingAdmissionPolicyBinding: {group: admissionregistration.k8s.io, clusterScoped: true}
APIService: {group: apiregistration.k8s.io, clusterScoped: true}
CustomResourceDefinition:
  group: apiextensions.k8s.io
  short: crd
  clusterScoped: true
  whenDeleted: {metadata: {finalizers: [customresourcecleanup.apiextensions.k8s.io]}}

Widget: {custom: true, group: example.com, versions: [v1, v1beta1]}
Gadget: {custom: true, group: example.org}
Tenant: {custom: true, group: example.com, clusterScoped: true}
Report: {custom: true, group: example.net, unwatched: true}

Cluster: {custom: true, group: cluster.x-k8s.io, versions: [v1beta2]}
ClusterClass: {custom: true, group: cluster.x-k8s.io, versions: [v1beta2], plural: clusterclasses}
Machine: {custom: true, group: cluster.x-k8s.io, versions: [v1beta2]}
ClusterResourceSetBinding: {custom: true, group: addons.cluster.x-k8s.io, versions: [v1beta2]}
Metal3Machine: {custom: true, group: infrastructure.cluster.x-k8s.io, versions: [v1beta1]}
MachineDeployment: {custom: true, group: cluster.x-k8s.io, versions: [v1beta2]}
KubeadmControlPlane: {custom: true, group: controlplane.cluster.x-k8s.io, versions: [v1beta2]}
HardwareData: {custom: true, group: metal3.io, versions: [v1alpha1], plural: hardwaredata}
HostFirmwareSettings: {custom: true, group: metal3.io, versions: [v1alpha1], plural: hostfirmwaresettings}
BareMetalHost: {custom: true, group: metal3.io, versions: [v1alpha1], short: bmh}
FirmwareSchema: {custom: true, group: metal3.io, versions: [v1alpha1]}
PreprovisioningImage: {custom: true, group: metal3.io, versions: [v1alpha1]}

Kustomization: {custom: true, group: kustomize.toolkit.fluxcd.io, short: ks}
HelmRelease: {custom: true, group: helm.toolkit.fluxcd.io, versions: [v2]}
HelmChart: {custom: true, group: source.toolkit.fluxcd.io}
Application: {custom: true, group: argoproj.io, versions: [v1alpha1]}
AppProject: {custom: true, group: argoproj.io, versions: [v1alpha1]}
ApplicationSet: {custom: true, group: argoproj.io, versions: [v1alpha1]}
HostedCluster: {custom: true, group: hypershift.openshift.io, versions: [v1beta1]}
HostedControlPlane: {custom: true, group: hypershift.openshift.io, versions: [v1beta1]}
NodePool: {custom: true, group: hypershift.openshift.io, versions: [v1beta1]}
VirtualMachine: {custom: true, group: vmoperator.vmware.com, versions: [v1alpha5]}
Database: {custom: true, group: postgresql.cnpg.io}
Bucket: {custom: true, group: s3.aws.upbound.io, clusterScoped: true}

Store: {custom: true, group: example.com}
XStore: {custom: true, group: example.com, clusterScoped: true}
LienSet: {custom: true, group: kinship.dev, versions: [v1alpha1], clusterScoped: true}
