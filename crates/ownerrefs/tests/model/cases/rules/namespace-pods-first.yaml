# From 1.33 on, a pod that never stops keeps the rest of its namespace from being deleted.
run: [impact ns/shop -o wide]
minor: 33
objects:
  Pod web: {spec: {nodeName: lost}}
  ConfigMap settings:
