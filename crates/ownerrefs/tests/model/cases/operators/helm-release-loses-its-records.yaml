# helm-controller takes a release with no record for uninstalled, and a namespace takes both at once.
run:
  - impact ns/shop
  - impact secret/sh.helm.release.v1.db.v1 helmrelease/db -n shop
  - impact helmrelease/db secret/sh.helm.release.v1.db.v1 secret/sh.helm.release.v1.db.v2 -n shop
objects:
  Namespace shop: {}
  HelmRelease db:
    finalizers: [finalizers.fluxcd.io]
    status:
      storageNamespace: shop
      helmChart: ops/db
      history: [{name: db}]
      inventory: {entries: [{id: shop_settings__ConfigMap}, {id: other_far__ConfigMap}]}
  HelmChart ops/db: {}
  ConfigMap settings: {annotations: {meta.helm.sh/release-name: db}}
  ConfigMap other/far: {annotations: {meta.helm.sh/release-name: db}}
  Secret sh.helm.release.v1.db.v1: {labels: {name: db}}
  Secret sh.helm.release.v1.db.v2: {labels: {name: db}}
  Deployment ops/helm-controller: {spec: {template: {spec: {serviceAccountName: helm-controller}}}}
  ClusterRole helm-controller: {rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}
  ClusterRoleBinding helm-controller:
    roleRef: {kind: ClusterRole, name: helm-controller}
    subjects: [{kind: ServiceAccount, namespace: ops, name: helm-controller}]
