run: [impact widget/a -n shop]
with: [operator]
objects:
  Deployment ops/widget-operator: {spec: {replicas: 0}}
  Widget a: {finalizers: [example.com/widget]}
