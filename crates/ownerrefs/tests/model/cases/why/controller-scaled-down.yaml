run: [why widget/a -n shop]
with: [operator]
objects:
  Deployment ops/widget-operator: {spec: {replicas: 0}}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
