# The namespace controller reports any pod that outlasts its grace period, which is no refusal.
run: [why ns/shop]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: "unexpected items still remain in namespace: shop"}]}
  Pod web: {deleted: 1h, spec: {nodeName: lost}}
