# A NodePool takes its Secrets and ConfigMaps. A HostedCluster can be told to keep its namespace.
run: [impact nodepool/workers -n shop -o wide, impact hostedcluster/demo -n shop]
objects:
  HostedCluster demo:
    finalizers: [hypershift.openshift.io/finalizer]
    annotations: {hypershift.openshift.io/skip-delete-hosted-controlplane-namespace: "true"}
    spec: {infraID: demo-x1}
  NodePool workers: {finalizers: [hypershift.openshift.io/finalizer], spec: {clusterName: demo}}
  Cluster shop-demo/demo-x1:
  HostedControlPlane shop-demo/demo:
  MachineDeployment shop-demo/workers:
  Secret shop-demo/user-data: {annotations: {hypershift.openshift.io/nodePool: shop/workers}}
  Secret shop-demo/of-others: {annotations: {hypershift.openshift.io/nodePool: shop/others}}
  ConfigMap shop-demo/tuned: {labels: {hypershift.openshift.io/nodePool: workers}}
  Deployment ops/hypershift-operator: {spec: {template: {spec: {serviceAccountName: hypershift-operator}}}}
  ClusterRole hypershift-operator: {rules: [{apiGroups: [hypershift.openshift.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding hypershift-operator:
    roleRef: {kind: ClusterRole, name: hypershift-operator}
    subjects: [{kind: ServiceAccount, namespace: ops, name: hypershift-operator}]
