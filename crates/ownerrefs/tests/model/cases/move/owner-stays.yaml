run: [preflight --move]
with: [cluster-api]
objects:
  ConfigMap outside:
  Secret shared: {owners: [Cluster edge, ConfigMap outside]}
  Secret below-shared: {owners: [Secret shared]}
  Secret owner-gone: {owners: [Cluster edge, Machine gone]}
  ConfigMap a: {owners: [Cluster edge, ConfigMap b]}
  ConfigMap b: {owners: [ConfigMap a]}
