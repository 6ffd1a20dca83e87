# `fix --collect` would delete an unrelated object too, so the deletes are by name.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap part: {owners: [Widget a blocks]}
  ConfigMap unrelated: {owners: [Widget gone]}
