# The webhook refuses the garbage collector's delete of a blocking dependent.
run: [why widget/a]
with: [webhook]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap part: {owners: [Widget a blocks]}
