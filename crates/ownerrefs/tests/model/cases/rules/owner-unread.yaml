run: [impact widget/root -o wide]
unread: [Gadget]
objects:
  Widget root:
  ConfigMap shared: {owners: [Widget root, Gadget hidden]}
