run: [impact ns/shop -o wide]
minor: 32
objects:
  Pod web: {spec: {nodeName: lost}}
  ConfigMap settings:
