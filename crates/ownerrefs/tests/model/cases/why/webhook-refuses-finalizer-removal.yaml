# The webhook has to be mended before the finalizer can come off.
run: [why]
with: [webhook]
objects:
  ConfigMap held: {deleted: 1h, finalizers: [example.com/hold]}
