# The patch keeps the object for its restored owner.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  Widget restored:
  ConfigMap part: {owners: [Widget a blocks apiVersion=example.com/v1alpha1, Widget restored uid=before-the-restore]}
