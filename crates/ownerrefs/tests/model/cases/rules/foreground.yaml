# In the foreground, an owner waits for its blocking dependents, and for no others.
run: [impact widget/root --cascade=foreground -n shop -o wide, impact widget/root -n shop -o wide]
with: [operator]
objects:
  Widget root:
  Widget blocking: {owners: [Widget root blocks], finalizers: [example.com/blocking]}
  Widget loose: {owners: [Widget root], finalizers: [example.com/loose]}
