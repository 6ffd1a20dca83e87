run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap again: {created: 2s, owners: [Widget a blocks]}
