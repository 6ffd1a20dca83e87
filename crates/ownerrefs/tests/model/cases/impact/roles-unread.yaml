run: [impact widget/a]
unread: [ClusterRole]
objects:
  Widget a: {finalizers: [example.com/widget]}
