# The Widget in shop outlives its operator in any order, and no stage may take it.
run: [delete ns/ops --yes]
with: [operator]
objects:
  Widget ops/a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
  Widget shop/b: {finalizers: [example.com/widget], finalizersBy: widget-operator}
