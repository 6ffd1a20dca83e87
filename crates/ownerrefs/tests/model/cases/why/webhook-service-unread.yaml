run: [why ns/shop]
with: [webhook]
unread: [Service]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: 'failed calling webhook "check.example.com": timeout'}]}
  ConfigMap settings:
