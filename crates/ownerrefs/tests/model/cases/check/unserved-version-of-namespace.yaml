# With its reference mended, the garbage collector would delete the Namespace.
run: [check]
objects:
  Tenant acme: {deleted: 1h, finalizers: [foregroundDeletion]}
  Namespace shop: {owners: [Tenant acme blocks apiVersion=example.com/v1alpha1]}
