# The Widget owns the operator of the Gadget, so the Gadget goes before the Widget.
run: [delete ns/ops]
with: [operator]
objects:
  Widget ops/a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
  Gadget ops/b: {finalizers: [example.org/gadget], finalizersBy: gadget-operator}
  Deployment ops/gadget-operator:
    owners: [Widget a]
    spec: {template: {spec: {serviceAccountName: gadget-operator}}}
  ClusterRole gadget-operator: {rules: [{apiGroups: [example.org], resources: [gadgets], verbs: [update]}]}
  ClusterRoleBinding gadget-operator:
    roleRef: {kind: ClusterRole, name: gadget-operator}
    subjects: [{kind: ServiceAccount, namespace: ops, name: gadget-operator}]
