# An object counts as stuck only after --stuck-after.
run: [why, why -A, why --stuck-after=5s]
objects:
  ConfigMap recent: {deleted: 10s, finalizers: [example.com/hold]}
