run: [check]
objects:
  Widget a:
  ClusterRole part: {owners: [Widget a]}
