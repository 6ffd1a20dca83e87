run: [impact ns/ops]
with: [operator]
objects:
  Widget ops/a: {copies: 2, finalizers: [example.com/widget], finalizersBy: widget-operator}
