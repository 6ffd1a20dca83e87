# Two objects own each other.
run: [why cm/a]
objects:
  ConfigMap a: {owners: [ConfigMap b]}
  ConfigMap b: {owners: [ConfigMap a]}
