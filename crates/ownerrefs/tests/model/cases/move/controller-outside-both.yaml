# A controller that the source cluster does not show either may run outside of both.
run: [preflight --move --to-dump=target]
with: [metal3-types]
objects:
  Cluster edge: {finalizers: [example.com/audit]}
targets:
  target:
    with: [metal3-types]
