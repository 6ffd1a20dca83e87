# No reference breaks, but the API server refuses a CRD that lacks a stored version.
run: [preflight -f crds.json]
newCrds: {Widget: [v1]}
objects:
  CustomResourceDefinition widgets.example.com: {status: {storedVersions: [v1beta1, v1]}}
  Widget a:
