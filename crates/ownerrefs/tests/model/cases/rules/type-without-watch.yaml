# The garbage collector works only on types that it can watch.
run: [impact widget/root -o wide, impact report/own --cascade=foreground -o wide]
objects:
  Widget root:
  Report dependent: {owners: [Widget root]}
  Report own:
