# The operator may delete Gadgets, and one of those owns a claim. It cannot reach any Secret.
run:
  - impact widget/a --protect pvc -n shop
  - impact widget/a --protect secrets -n shop
  - impact widget/a --protect pvc --accept Unforeseen=example.com/* -n shop
  - impact widget/a --protect pvc --accept Unforeseen=example.org/* -n shop
  - impact gadget/db --protect pvc --accept VolumeDeleted,Unforeseen -n shop
with: [operator, volume]
objects:
  Widget a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
  ClusterRole widget-operator:
    rules: [{apiGroups: [example.com], resources: [widgets], verbs: [update]}, {apiGroups: [example.org], resources: [gadgets], verbs: [delete]}]
  Gadget db:
  Secret key:
  PersistentVolumeClaim data: {owners: [Gadget db]}
