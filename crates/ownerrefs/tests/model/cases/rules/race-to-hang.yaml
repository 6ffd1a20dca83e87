# The shared pod never stops, and may or may not still block the root.
run: [impact widget/root --cascade=foreground -o wide]
objects:
  Widget root:
  ConfigMap middle: {owners: [Widget root]}
  Pod shared: {owners: [Widget root blocks, ConfigMap middle], spec: {nodeName: lost}}
