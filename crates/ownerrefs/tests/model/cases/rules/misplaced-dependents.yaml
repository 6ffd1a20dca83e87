# A dependent in another namespace has no owner. A cluster-scoped one is never collected.
run: [impact widget/root -n shop --cascade=foreground -o wide]
objects:
  Widget root:
  ConfigMap other/far: {owners: [Widget shop/root]}
  ClusterRole above: {owners: [Widget root]}
