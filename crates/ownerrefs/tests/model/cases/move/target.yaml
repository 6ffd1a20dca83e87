run:
  - preflight --move -n shop --to-dump=ready
  - preflight --move -n shop --to-dump=bare
  - preflight --move -n shop --to-dump=half-ready
  - preflight --move -n shop --to-dump=unread
  - preflight --move -n shop --to-dump=occupied
  - preflight --move -n shop --to-dump=bundle
with: [metal3-types, capm3, bmh-ownerref, guard]
objects:
  Cluster edge:
  Metal3Machine node:
    owners: [Cluster edge]
    finalizers: [metal3machine.infrastructure.cluster.x-k8s.io, kinship.dev/bmh-ownerref]
  BareMetalHost rack: {owners: [Metal3Machine node], copies: 2}
  HardwareData rack-1: {owners: [BareMetalHost rack-1]}
targets:
  ready:
    with: [metal3-types, capm3, bmh-ownerref, guard]
  bare:
    objects:
      CustomResourceDefinition clusters.cluster.x-k8s.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
      Namespace shop:
  half-ready:
    with: [metal3-types, capm3, bmh-ownerref, guard]
    objects:
      CustomResourceDefinition hardwaredata.metal3.io: {labels: null}
      CustomResourceDefinition baremetalhosts.metal3.io:
        spec: {versions: [{name: v1beta1, served: true, storage: true}]}
      Deployment capi/capm3-controller-manager: {spec: {replicas: 0}}
      ValidatingAdmissionPolicyBinding hosts:
        spec: {matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}}
  unread:
    with: [metal3-types, capm3, bmh-ownerref, guard]
    unread: [ValidatingAdmissionPolicy]
  occupied:
    with: [metal3-types, capm3, bmh-ownerref, guard]
    objects:
      Cluster edge: {metadata: {uid: copy}}
