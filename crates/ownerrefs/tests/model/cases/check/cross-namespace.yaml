# A restore into another namespace has brought a copy of one of the owners.
run: [check]
objects:
  Widget a:
  Widget b:
  Widget copy/b:
  ConfigMap copy/without-owner: {owners: [Widget shop/a]}
  ConfigMap copy/with-restored-owner: {owners: [Widget shop/b]}
