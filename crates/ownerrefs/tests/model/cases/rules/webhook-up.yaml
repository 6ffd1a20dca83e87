# What a working webhook answers is not known, be the request the user's or a controller's.
run: [impact cm/part -n shop -o wide, impact ns/shop]
with: [webhook, server]
objects:
  ConfigMap part:
