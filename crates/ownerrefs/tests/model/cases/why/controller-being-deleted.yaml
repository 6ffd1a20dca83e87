# A controller whose namespace is terminating counts as gone.
run: [why widget/a -n shop]
with: [operator]
objects:
  Namespace ops: {deleted: 1h}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
