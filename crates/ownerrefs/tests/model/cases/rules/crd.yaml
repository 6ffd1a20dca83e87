# The API server ignores the policy for a CRD, and a custom resource's own finalizer stands.
run: [impact crd/widgets.example.com --cascade=orphan -o wide]
objects:
  Widget plain:
  Widget orphaning: {finalizers: [orphan]}
  ConfigMap of-plain: {owners: [Widget plain]}
  ConfigMap of-orphaning: {owners: [Widget orphaning]}
  ConfigMap of-the-crd: {owners: [CustomResourceDefinition widgets.example.com]}
