# The Widget is deleted only once the pod is gone, and its finalizer will then hold the Namespace.
run: [why ns/shop]
objects:
  Namespace shop: {deleted: 1h}
  Pod web: {deleted: 1h, spec: {nodeName: lost}}
  Widget a: {finalizers: [example.com/widget]}
