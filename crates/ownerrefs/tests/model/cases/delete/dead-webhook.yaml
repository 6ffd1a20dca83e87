# A webhook that does not answer goes first, but only if the delete names it.
run: [delete -n shop cm/settings validatingwebhookconfiguration/policy, delete -n shop cm/settings]
with: [webhook]
objects:
  ConfigMap settings:
