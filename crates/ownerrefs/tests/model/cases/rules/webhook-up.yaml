run: [impact cm/part -n shop -o wide]
with: [webhook, server]
objects:
  ConfigMap part:
