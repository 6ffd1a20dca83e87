# The content of a Namespace, the objects of a CRD and the volume of a claim are drawn as dependents.
run: [tree ns/shop, tree crd/widgets.example.com, tree cm/part pvc/data]
with: [volume]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a]}
