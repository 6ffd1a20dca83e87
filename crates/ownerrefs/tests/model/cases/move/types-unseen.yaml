run: [preflight --move]
with: [cluster-api]
objects:
  Deployment addon: {owners: [Cluster edge]}
  Widget custom: {owners: [Cluster edge]}
