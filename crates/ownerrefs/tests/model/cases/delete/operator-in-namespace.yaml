run: [delete ns/ops, delete ns/ops -o name, delete ns/ops --cascade=foreground -o name]
with: [operator]
objects:
  Widget ops/a: {copies: 2, finalizers: [example.com/widget], finalizersBy: widget-operator}
  Secret ops/a: {owners: [Widget a-1]}
