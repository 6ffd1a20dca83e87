run: [check]
unread: [Gadget]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a apiVersion=example.com/v1alpha1, Gadget hidden]}
