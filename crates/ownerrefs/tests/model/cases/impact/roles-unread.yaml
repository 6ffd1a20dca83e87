# Known fault: the exit status is 0, although the controller could not be looked for.
run: [impact widget/a]
unread: [ClusterRole]
objects:
  Widget a: {finalizers: [example.com/widget]}
