# The namespace was deleted before its objects were protected, and so was the owner in `old`.
with: [delete-guard, volume]
run:
  - why ns/shop
  - why cm/owner -n old
objects:
  Namespace shop: {deleted: 1h}
  PersistentVolume pv-1: {labels: {kinship.dev/protect: "true"}}
  ConfigMap settings: {labels: {kinship.dev/protect: "true"}}
  ConfigMap old/owner: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap old/data: {owners: [ConfigMap owner blocks], labels: {kinship.dev/protect: "true"}}
  LienSet guard:
    spec:
      anyDelete: {persistentvolumeclaim-shop-data: [PersistentVolume pv-1]}
