# A claim waits for its composite only under the policy Foreground. An empty list of policies is a pause.
run: [impact store/waits -n shop, impact bucket/unmanaged]
objects:
  Store waits:
    finalizers: [finalizer.apiextensions.crossplane.io]
    spec: {compositeDeletePolicy: Foreground, resourceRef: {apiVersion: example.com/v1, kind: XStore, name: waits-1}}
  XStore waits-1:
    finalizers: [composite.apiextensions.crossplane.io]
    spec: {claimRef: {apiVersion: example.com/v1, kind: Store, namespace: shop, name: waits}}
  Bucket paused:
    owners: [XStore waits-1 controls blocks]
    finalizers: [finalizer.managedresource.crossplane.io]
    annotations: {crossplane.io/paused: "true"}
  Bucket unmanaged: {finalizers: [finalizer.managedresource.crossplane.io], spec: {managementPolicies: []}}
  Deployment ops/crossplane: {spec: {template: {spec: {serviceAccountName: crossplane}}}}
  Deployment ops/provider-aws-s3: {spec: {template: {spec: {serviceAccountName: provider-aws-s3}}}}
  ClusterRole crossplane: {rules: [{apiGroups: [example.com, s3.aws.upbound.io], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding crossplane:
    roleRef: {kind: ClusterRole, name: crossplane}
    subjects: [{kind: ServiceAccount, namespace: ops, name: crossplane}, {kind: ServiceAccount, namespace: ops, name: provider-aws-s3}]
