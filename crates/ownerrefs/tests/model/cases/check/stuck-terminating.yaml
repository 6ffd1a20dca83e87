run: [check, check --stuck-after=2h]
objects:
  ConfigMap held: {deleted: 1h, finalizers: [example.com/hold]}
  Pod web: {deleted: 1h}
