# One cause holds up many objects, and the short form lists five.
run: [why, why -o wide]
objects:
  Pod web: {copies: 7, deleted: 1h, spec: {nodeName: lost}}
