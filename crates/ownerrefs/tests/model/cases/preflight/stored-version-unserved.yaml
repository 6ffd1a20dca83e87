run: [preflight -f crds.json]
newCrds: {Widget: [v1, "!v1beta1"]}
objects:
  CustomResourceDefinition widgets.example.com: {status: {storedVersions: [v1beta1, v1]}}
  Widget a:
