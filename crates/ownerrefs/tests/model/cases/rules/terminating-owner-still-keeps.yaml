# A dependent is collected only once its owner's finalizer has come off.
run: [impact widget/root -n shop -o wide]
with: [operator]
objects:
  Widget root: {finalizers: [example.com/widget]}
  ConfigMap child: {owners: [Widget root]}
