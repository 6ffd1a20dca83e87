run: [preflight -f crds.json]
newCrds: {Widget: [v2]}
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a]}
