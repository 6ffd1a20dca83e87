# The objects go first, then the webhook, then the operator, and last its rights.
run:
  - delete -n ops clusterrolebinding/widget-operator deploy/widget-operator sa/widget-operator crd/widgets.example.com ns/hooks validatingwebhookconfiguration/policy
  - delete -n ops deploy/widget-operator ns/hooks
with: [operator, webhook, server]
objects:
  Widget a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
