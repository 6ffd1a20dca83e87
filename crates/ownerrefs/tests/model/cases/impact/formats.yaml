run:
  - impact widget/root -n shop
  - impact widget/root -n shop -o name
  - impact widget/root -n shop -o json
  - impact widget/root -n shop -o yaml
with: [volume, operator]
objects:
  Widget root: {finalizers: [example.com/widget]}
  PersistentVolumeClaim data: {owners: [Widget root]}
