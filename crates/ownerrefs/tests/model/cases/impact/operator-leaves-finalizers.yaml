run:
  - impact deploy/widget-operator -n ops
  - impact clusterrolebinding/widget-operator
with: [operator]
objects:
  Widget a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
  Secret key: {owners: [Widget a]}
