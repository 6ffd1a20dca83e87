# The remedy depends on whether the reference resolves, and on what else would keep the object.
run: [check]
uninstalled: [Gadget]
objects:
  Widget a:
  ConfigMap resolves: {owners: [Widget gone]}
  ConfigMap old-version: {owners: [Widget gone apiVersion=example.com/v1alpha1]}
  ConfigMap removed-type: {owners: [Gadget gone]}
  ConfigMap wrong-name: {owners: [Widget a name=typo]}
  Secret with-living-owner: {owners: [Widget gone, Widget a]}
  Secret old-version-with-living-owner: {owners: [Widget gone apiVersion=example.com/v1alpha1, Widget a]}
  Secret terminating: {owners: [Widget gone], deleted: 1s, finalizers: [example.com/hold]}
