# Known fault: the refused request is for the ConfigMap, and not for the Widget.
run: [why]
with: [webhook]
objects:
  Widget a: {deleted: 1h, finalizers: [orphan]}
  ConfigMap part: {owners: [Widget a]}
