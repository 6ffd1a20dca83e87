run: [why crd/widgets.example.com]
objects:
  CustomResourceDefinition widgets.example.com: {deleted: 1h}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
