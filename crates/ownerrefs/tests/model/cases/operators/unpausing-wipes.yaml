run:
  - why cluster/edge -n shop
with: [metal3]
objects:
  Cluster edge: {deleted: 1h, spec: {paused: true}}
