run: [impact widget/root --cascade=orphan -o wide]
objects:
  Widget root:
  ConfigMap child: {owners: [Widget root]}
  ConfigMap grandchild: {owners: [ConfigMap child]}
