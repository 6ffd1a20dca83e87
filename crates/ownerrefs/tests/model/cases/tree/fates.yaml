run:
  - tree widget/root
  - tree widget/root --depth=1
  - tree widget/root --cascade=orphan
unread: [Gadget]
objects:
  Widget root:
  Widget other:
  ConfigMap middle: {owners: [Widget root]}
  ConfigMap shared: {owners: [ConfigMap middle, Widget other]}
  ConfigMap below-shared: {owners: [ConfigMap shared]}
  ConfigMap broken: {owners: [Widget root apiVersion=example.com/v1alpha1]}
  ConfigMap below-broken: {owners: [ConfigMap broken]}
  ConfigMap doubtful: {owners: [Widget root, Gadget hidden]}
  Pod stuck: {owners: [Widget root, ConfigMap middle], spec: {nodeName: lost}}
