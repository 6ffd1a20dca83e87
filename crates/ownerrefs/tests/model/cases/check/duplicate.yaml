run: [check]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a, Widget a]}
