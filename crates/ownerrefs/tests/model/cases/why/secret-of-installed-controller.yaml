# A Secret is shown with `get`, because `describe` prints a token.
run: [why secret/key -n shop]
with: [operator]
objects:
  ClusterRole widget-operator: {rules: [{apiGroups: [""], resources: [secrets], verbs: [patch]}]}
  Secret key: {deleted: 1h, finalizers: [example.com/widget]}
