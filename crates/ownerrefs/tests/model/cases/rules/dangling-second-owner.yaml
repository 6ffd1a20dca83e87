# An owner that is gone, or that has another UID, keeps nothing.
run: [impact widget/root -o wide]
objects:
  Widget root:
  Widget restored:
  ConfigMap a: {owners: [Widget root, Widget gone]}
  ConfigMap b: {owners: [Widget root, Widget restored uid=before-the-restore]}
