# Objects that are already in foreground deletion wait for each other for ever.
run: [impact cm/a --cascade=foreground -o wide]
objects:
  ConfigMap a: {deleted: 1h, finalizers: [foregroundDeletion], owners: [ConfigMap b blocks]}
  ConfigMap b: {deleted: 1h, finalizers: [foregroundDeletion], owners: [ConfigMap a blocks]}
