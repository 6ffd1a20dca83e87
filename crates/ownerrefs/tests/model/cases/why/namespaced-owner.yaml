run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ClusterRole part: {owners: [Widget a blocks]}
