# A host cannot be cleaned in a namespace that is terminating.
run: [delete ns/shop --yes, delete ns/shop --yes --accept=HostDeprovisioned]
objects:
  BareMetalHost rack-1:
    finalizers: [baremetalhost.metal3.io]
    status: {provisioning: {state: provisioned}}
  PreprovisioningImage rack-1: {owners: [BareMetalHost rack-1]}
  Deployment ops/baremetal-operator: {spec: {template: {spec: {serviceAccountName: baremetal-operator}}}}
  ClusterRole baremetal-operator: {rules: [{apiGroups: [metal3.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding baremetal-operator:
    roleRef: {kind: ClusterRole, name: baremetal-operator}
    subjects: [{kind: ServiceAccount, namespace: ops, name: baremetal-operator}]
