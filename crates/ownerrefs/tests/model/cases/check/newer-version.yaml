# A reference to a version that is newer than the stored one needs no remedy.
run: [check]
objects:
  CustomResourceDefinition widgets.example.com:
    spec: {versions: [{name: v1, served: true, storage: false}, {name: v1beta1, served: true, storage: true}]}
  Widget a:
  ConfigMap part: {owners: [Widget a]}
