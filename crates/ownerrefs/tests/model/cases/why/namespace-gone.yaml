run:
  - why widget/a -n lost
with: [operator]
missingNamespaces: [lost]
objects:
  Widget lost/a: {deleted: 1h, finalizers: [example.com/widget]}
