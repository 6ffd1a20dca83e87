run: [why widget/a -n shop]
with: [operator]
unread: [ClusterRole]
objects:
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
