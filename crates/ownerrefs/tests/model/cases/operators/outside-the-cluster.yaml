# What HyperShift, VM Operator, CloudNativePG and Crossplane destroy, and what they spare.
run:
  - impact hostedcluster/demo -o wide -n shop
  - impact virtualmachines,databases,buckets --all -o wide -n shop
objects:
  HostedCluster demo: {finalizers: [hypershift.openshift.io/finalizer]}
  NodePool workers: {finalizers: [hypershift.openshift.io/finalizer], spec: {clusterName: demo}}
  NodePool others: {finalizers: [hypershift.openshift.io/finalizer], spec: {clusterName: other}}
  Namespace shop-demo:
  VirtualMachine web: {finalizers: [vmoperator.vmware.com/virtualmachine]}
  Database dropped: {finalizers: [cnpg.io/deleteDatabase], spec: {name: orders, databaseReclaimPolicy: delete}}
  Database retained: {finalizers: [cnpg.io/deleteDatabase], spec: {name: audit}}
  Bucket logs: {finalizers: [finalizer.managedresource.crossplane.io], annotations: {crossplane.io/external-name: acme-logs}}
  Bucket orphaned: {finalizers: [finalizer.managedresource.crossplane.io], spec: {deletionPolicy: Orphan}}
  Bucket observed: {finalizers: [finalizer.managedresource.crossplane.io], spec: {managementPolicies: [Observe]}}
  Deployment ops/hypershift-operator: {spec: {template: {spec: {serviceAccountName: hypershift-operator}}}}
  ClusterRole hypershift-operator: {rules: [{apiGroups: [hypershift.openshift.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding hypershift-operator:
    roleRef: {kind: ClusterRole, name: hypershift-operator}
    subjects: [{kind: ServiceAccount, namespace: ops, name: hypershift-operator}]
  Deployment ops/provider-aws-s3: {spec: {template: {spec: {serviceAccountName: provider-aws-s3}}}}
  ClusterRole provider-aws-s3: {rules: [{apiGroups: [s3.aws.upbound.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding provider-aws-s3:
    roleRef: {kind: ClusterRole, name: provider-aws-s3}
    subjects: [{kind: ServiceAccount, namespace: ops, name: provider-aws-s3}]
