# Two workloads share an account. The one that only serves a webhook does not stand in for the other.
run:
  - why -n shop
with: [operator]
objects:
  Widget a: {deleted: 1h, finalizers: [example.com/widget], finalizersBy: widget}
  Deployment ops/widget-operator: {spec: {replicas: 0}}
  Deployment ops/widget-admission: {spec: {template: {spec: {serviceAccountName: widget-operator}}}}
