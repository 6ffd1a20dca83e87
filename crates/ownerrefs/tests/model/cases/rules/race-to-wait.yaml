# The shared object may lose its reference to the root before its other owner is deleted.
run: [impact widget/root -n shop --cascade=foreground -o wide]
with: [operator]
objects:
  Widget root:
  ConfigMap middle: {owners: [Widget root]}
  Widget shared: {owners: [Widget root blocks, ConfigMap middle], finalizers: [example.com/widget]}
