run: [check]
objects:
  Tenant acme:
  Widget a: {owners: [Tenant acme]}
  ConfigMap part: {owners: [Widget a]}
