run: [tree widget/root --cascade=foreground]
objects:
  Widget root:
  ConfigMap broken: {owners: [Widget root blocks apiVersion=example.com/v1alpha1]}
