# One reference that does not resolve makes the garbage collector skip the object.
run: [impact widget/root -o wide, impact widget/root --cascade=foreground -o wide]
objects:
  Widget root:
  ConfigMap broken: {owners: [Widget root blocks apiVersion=example.com/v1alpha1]}
  ConfigMap stale: {owners: [Widget root blocks apiVersion=example.com/v1beta1]}
