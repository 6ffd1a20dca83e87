# The garbage collector unblocks a cycle, so that its foreground deletion ends.
run: [impact cm/a -o wide, impact cm/a --cascade=foreground -o wide]
objects:
  ConfigMap a: {owners: [ConfigMap b blocks]}
  ConfigMap b: {owners: [ConfigMap a blocks]}
