# The guard covers only the namespace shop.
run: [check]
with: [guard]
objects:
  ValidatingAdmissionPolicyBinding hosts:
    spec: {matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}}
  Metal3Machine node:
  BareMetalHost guarded: {owners: [Metal3Machine node]}
  Metal3Machine other/node:
  BareMetalHost other/unguarded: {owners: [Metal3Machine node]}
  BareMetalHost other/unowned:
  BareMetalHost other/by-capm3:
    metadata:
      ownerReferences:
        - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: node, uid: metal3machine-other-node, controller: true}
