# helm-controller keeps what Helm keeps, and deletes the record of the release.
run:
  - impact helmrelease/db -o wide -n shop
objects:
  HelmRelease db:
    finalizers: [finalizers.fluxcd.io]
    status:
      storageNamespace: shop
      history: [{name: db}]
      inventory: {entries: [{id: shop_settings__ConfigMap}, {id: shop_kept__ConfigMap}]}
  ConfigMap settings: {annotations: {meta.helm.sh/release-name: db}}
  ConfigMap kept: {annotations: {meta.helm.sh/release-name: db, helm.sh/resource-policy: keep}}
  Secret sh.helm.release.v1.db.v1: {labels: {name: db}}
  Deployment ops/helm-controller: {spec: {template: {spec: {serviceAccountName: helm-controller}}}}
  ClusterRole helm-controller: {rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding helm-controller:
    roleRef: {kind: ClusterRole, name: helm-controller}
    subjects: [{kind: ServiceAccount, namespace: ops, name: helm-controller}]
