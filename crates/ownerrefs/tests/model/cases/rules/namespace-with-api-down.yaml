run: [impact ns/shop -o wide]
with: [dead-api]
objects:
  ConfigMap settings:
