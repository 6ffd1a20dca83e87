run: [impact widget/a clusterrolebinding/widget-operator -n ops, impact widget/a sa/widget-operator -n ops]
with: [operator]
objects:
  Widget ops/a: {finalizers: [example.com/widget]}
