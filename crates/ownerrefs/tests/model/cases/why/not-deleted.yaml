# An object stays because its topmost owner has not been deleted.
run: [why cm/leaf, why widget/root]
objects:
  Widget root:
  ConfigMap middle: {owners: [Widget root]}
  ConfigMap leaf: {owners: [ConfigMap middle]}
