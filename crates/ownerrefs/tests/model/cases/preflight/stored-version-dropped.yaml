# No reference breaks, but the API server refuses a CRD that lacks a stored version.
# Known fault: this is only a warning, and the exit status is 0.
run: [preflight -f crds.json]
newCrds: {Widget: [v1]}
objects:
  CustomResourceDefinition widgets.example.com: {status: {storedVersions: [v1beta1, v1]}}
  Widget a:
