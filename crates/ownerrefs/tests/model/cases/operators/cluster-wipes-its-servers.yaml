run:
  - impact cluster/edge --protect baremetalhosts -n shop
  - impact cluster/edge --cascade=orphan -o wide -n shop
with: [metal3]
objects: {}
