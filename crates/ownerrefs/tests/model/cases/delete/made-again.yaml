# A stage takes the controlling owner where the delete does, and otherwise the delete is refused.
run: [delete ns/ops, delete -n ops widget/a deploy/widget-operator]
with: [operator]
objects:
  Gadget ops/set:
  Widget ops/a:
    finalizers: [example.com/widget]
    finalizersBy: widget-operator
    metadata:
      ownerReferences: [{apiVersion: example.org/v1, kind: Gadget, name: set, uid: gadget-ops-set, controller: true}]
