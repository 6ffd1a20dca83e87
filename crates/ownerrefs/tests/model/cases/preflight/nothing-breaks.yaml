run: [preflight -f crds.json, preflight --remove example.com/v1alpha1]
newCrds: {Widget: [v2, v1, v1beta1]}
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a]}
