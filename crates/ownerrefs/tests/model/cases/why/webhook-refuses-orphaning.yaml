run: [why]
with: [webhook]
objects:
  Widget a: {deleted: 1h, finalizers: [orphan]}
  ConfigMap part: {owners: [Widget a]}
