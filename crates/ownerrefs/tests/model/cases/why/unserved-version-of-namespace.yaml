# The patch keeps a Namespace, although its only owner is being deleted.
run: [why tenant/acme]
objects:
  Tenant acme: {deleted: 1h, finalizers: [foregroundDeletion]}
  Namespace shop: {owners: [Tenant acme blocks apiVersion=example.com/v1alpha1]}
