# This case also shows every output format.
run: [why pod/router, why pod/router -o json, why pod/router -o yaml, why pod/router -o name]
objects:
  Node node-1: {status: {conditions: [{type: Ready, status: Unknown}]}}
  Pod router: {deleted: 1h}
