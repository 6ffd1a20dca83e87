run: [check]
objects:
  ConfigMap a: {owners: [ConfigMap b]}
  ConfigMap b: {owners: [ConfigMap a]}
  ConfigMap itself: {owners: [ConfigMap itself]}
  ConfigMap below: {owners: [ConfigMap a]}
