run: [why]
objects:
  ConfigMap a: {deleted: 1h, finalizers: [foregroundDeletion], owners: [ConfigMap b blocks]}
  ConfigMap b: {deleted: 1h, finalizers: [foregroundDeletion], owners: [ConfigMap a blocks]}
