# The node is ready. A forced delete is offered only after --stuck-after.
run: [why pod/late, why pod/recent]
objects:
  Pod late: {deleted: 1h}
  Pod recent: {deleted: 5s}
