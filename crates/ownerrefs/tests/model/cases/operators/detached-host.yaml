run:
  - why cluster/edge -n shop
with: [metal3]
objects:
  Cluster edge: {deleted: 1h}
  Machine node: {deleted: 1h}
  Metal3Machine node: {deleted: 1h}
  BareMetalHost rack-1: {annotations: {baremetalhost.metal3.io/detached: ""}}
