# Known fault: the removal of the finalizer is offered, although its controller runs.
run: [why widget/a -n shop]
with: [operator]
unread: [ClusterRole]
objects:
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
