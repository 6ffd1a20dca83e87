run:
  - impact cluster/edge -n shop
with: [metal3]
objects:
  Cluster edge: {spec: {paused: true}}
