run: [why ns/shop]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: "etcdserver: request timed out"}]}
  ConfigMap settings:
