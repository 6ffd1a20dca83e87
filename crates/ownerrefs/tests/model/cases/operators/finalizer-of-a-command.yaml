run:
  - why -n shop
objects:
  HostedCluster demo: {deleted: 1h, finalizers: [openshift.io/destroy-cluster], finalizersBy: hcp}
  Deployment ops/hypershift-operator: {spec: {template: {spec: {serviceAccountName: hypershift-operator}}}}
  ClusterRole hypershift-operator: {rules: [{apiGroups: [hypershift.openshift.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding hypershift-operator:
    roleRef: {kind: ClusterRole, name: hypershift-operator}
    subjects: [{kind: ServiceAccount, namespace: ops, name: hypershift-operator}]
