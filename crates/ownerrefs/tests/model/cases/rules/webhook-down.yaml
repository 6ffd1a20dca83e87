# A dead webhook refuses the user, the garbage collector and the namespace controller alike.
run:
  - impact cm/part -n shop -o wide
  - impact widget/root -n shop -o wide
  - impact widget/root -n shop --cascade=orphan -o wide
  - impact ns/shop -o wide
with: [webhook]
objects:
  Widget root:
  ConfigMap part: {owners: [Widget root]}
