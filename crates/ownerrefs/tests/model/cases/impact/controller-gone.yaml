run: [impact widget/a]
objects:
  Widget a: {finalizers: [example.com/widget]}
