# A request's policy replaces an object's `orphan` finalizer. The garbage collector follows that
# finalizer, unless an owner is in foreground deletion.
run:
  - impact cm/middle -o wide
  - impact widget/root -o wide
  - impact widget/root --cascade=foreground -o wide
objects:
  Widget root:
  ConfigMap middle: {owners: [Widget root blocks], finalizers: [orphan]}
  ConfigMap leaf: {owners: [ConfigMap middle blocks]}
