run: [why ns/shop]
with: [webhook, server]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: 'admission webhook "check.example.com" denied the request'}]}
  ConfigMap settings:
