run:
  - tree widget/root -o wide
  - tree widget/root -o name
  - tree widget/root -o dot
  - tree widget/root -o mermaid
  - tree widget/root -o json
unread: [Gadget]
objects:
  Widget root: {status: {conditions: [{type: Available, status: "True"}]}}
  Widget other:
  Pod collected: {owners: [Widget root], created: 5m, status: {conditions: [{type: Ready, status: "False", reason: ContainersNotReady}]}}
  ConfigMap kept: {owners: [Widget root, Widget other]}
  ConfigMap leaked: {owners: [Widget root apiVersion=example.com/v1alpha1]}
  ConfigMap unknown: {owners: [Widget root, Gadget hidden]}
