# A controller whose namespace is terminating counts as gone.
# Known fault: the answer says that no workload may update the type, although one still may.
run: [why widget/a -n shop]
with: [operator]
objects:
  Namespace ops: {deleted: 1h}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
