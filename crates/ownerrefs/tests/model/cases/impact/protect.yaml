run: [impact widget/root --protect=pvc, impact widget/root --protect=secrets, impact widget/root --protect=pods]
unread: [Pod]
objects:
  Widget root:
  PersistentVolumeClaim data: {owners: [Widget root]}
