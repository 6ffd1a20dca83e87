# delete-guard refuses the first request, or else the garbage collector's. The LienSet of another
# release counts for nothing.
with: [delete-guard]
run:
  - impact ns/shop
  - impact deployment/db -n shop
  - impact deployment/db -n shop --cascade=orphan
  - impact cm/data -n shop
  - impact cm/a cm/b -n shop
  - impact cm/moved pod/web -n shop
objects:
  Deployment db:
  ConfigMap data: {owners: [Deployment db], labels: {kinship.dev/protect: "true"}}
  ConfigMap a:
  ConfigMap b:
  ConfigMap shared: {owners: [ConfigMap a, ConfigMap b], labels: {kinship.dev/protect: "true"}}
  ConfigMap moved:
    labels: {kinship.dev/protect: "true"}
    annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}
  Pod web: {labels: {kinship.dev/protect: "true"}}
  LienSet guard:
    spec:
      anyDelete: {namespace-shop: [ConfigMap shop/data]}
      cascadingDelete: {deployment-shop-db: [ConfigMap shop/data]}
  LienSet other:
    spec: {anyDelete: {configmap-shop-a: [ConfigMap shop/shared]}, cascadingDelete: {}, foregroundDelete: {}}
