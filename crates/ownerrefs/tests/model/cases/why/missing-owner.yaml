# The garbage collector skips these objects, as it cannot resolve their references.
run: [why cm/of-old-version, why cm/of-removed-type]
uninstalled: [Gadget]
objects:
  ConfigMap of-old-version: {owners: [Widget gone apiVersion=example.com/v1alpha1]}
  ConfigMap of-removed-type: {owners: [Gadget gone]}
