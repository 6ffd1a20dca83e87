# clusterctl meets only the cycle that is below a Cluster.
run: [preflight --move]
with: [cluster-api]
objects:
  ConfigMap hen: {owners: [Cluster edge, ConfigMap egg]}
  ConfigMap egg: {owners: [ConfigMap hen]}
  ConfigMap chick: {owners: [ConfigMap egg]}
  ConfigMap left: {owners: [ConfigMap right]}
  ConfigMap right: {owners: [ConfigMap left]}
