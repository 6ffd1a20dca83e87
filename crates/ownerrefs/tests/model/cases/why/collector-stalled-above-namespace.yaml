# No command is offered that would delete a Namespace.
run: [why tenant/acme]
objects:
  Tenant acme: {deleted: 1h, finalizers: [foregroundDeletion]}
  Namespace shop: {owners: [Tenant acme blocks]}
