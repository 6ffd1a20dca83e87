# A dead webhook refuses the user, the garbage collector and the namespace controller alike.
# Known fault: with --cascade=orphan, the ConfigMap is said to be deleted later, but it is orphaned.
run:
  - impact cm/part -n shop -o wide
  - impact widget/root -n shop -o wide
  - impact widget/root -n shop --cascade=orphan -o wide
  - impact ns/shop -o wide
with: [webhook]
objects:
  Widget root:
  ConfigMap part: {owners: [Widget root]}
