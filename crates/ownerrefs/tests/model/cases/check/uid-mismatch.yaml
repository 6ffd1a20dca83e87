# A reference cannot be relinked to an object that is being deleted.
run: [check]
objects:
  Widget restored:
  Widget going: {deleted: 1s, finalizers: [example.com/widget]}
  ConfigMap a: {owners: [Widget restored uid=before-the-restore]}
  ConfigMap b: {owners: [Widget going uid=earlier]}
