# The command raises --max-deletes.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap part: {copies: 101, owners: [Widget a blocks]}
