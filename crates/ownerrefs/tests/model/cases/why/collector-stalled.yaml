# `fix --collect` can delete one dependent, but the reference of the other needs a patch.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  Widget b:
  ConfigMap part: {owners: [Widget a blocks]}
  Secret shared: {owners: [Widget a blocks, Widget b]}
