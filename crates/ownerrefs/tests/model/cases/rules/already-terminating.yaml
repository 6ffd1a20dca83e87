run: [impact widget/root -n shop -o wide]
with: [operator]
objects:
  Widget root:
  Widget child: {owners: [Widget root], deleted: 1h, finalizers: [example.com/widget]}
