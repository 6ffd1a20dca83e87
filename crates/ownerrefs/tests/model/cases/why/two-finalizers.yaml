# The second patch allows for the finalizer that the first has removed.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [example.com/first, example.com/second]}
