# The garbage collector deletes an object in the foreground if it has that finalizer.
run: [impact widget/root -o wide]
objects:
  Widget root:
  ConfigMap middle: {owners: [Widget root], finalizers: [foregroundDeletion]}
  ConfigMap leaf: {owners: [ConfigMap middle blocks apiVersion=v0]}
