# One owner orphans an object while its other owner is deleted.
run: [impact widget/root -o wide]
objects:
  Widget root:
  ConfigMap orphaning: {owners: [Widget root], finalizers: [orphan]}
  ConfigMap plain: {owners: [Widget root]}
  Secret shared: {owners: [ConfigMap orphaning, ConfigMap plain]}
