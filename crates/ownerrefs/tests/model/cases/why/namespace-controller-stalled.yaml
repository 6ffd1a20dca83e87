run: [why ns/shop]
objects:
  Namespace shop: {deleted: 1h}
  ConfigMap settings:
