# A custom resource gets a JSON Patch, and a built-in one a strategic merge patch.
run: [why]
objects:
  Widget a: {copies: 2, deleted: 1h, finalizers: [example.com/widget], finalizersBy: widget-operator}
  Secret key: {deleted: 1h, finalizers: [example.com/key]}
