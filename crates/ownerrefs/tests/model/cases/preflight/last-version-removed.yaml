run: [preflight --remove example.org/v1]
objects:
  Gadget a:
  ConfigMap part: {owners: [Gadget a]}
