# From 1.37 on, the API server lets a controller update an object whose Namespace is gone.
run:
  - why widget/a -n lost
minor: 37
with: [operator]
missingNamespaces: [lost]
objects:
  Widget lost/a: {deleted: 1h, finalizers: [example.com/widget]}
