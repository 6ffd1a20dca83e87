run: [why ns/shop]
with: [dead-api]
objects:
  Namespace shop: {deleted: 1h}
