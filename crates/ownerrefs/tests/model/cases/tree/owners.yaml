run: [tree cm/leaf --up, tree cm/leaf --up --exclude=tenants.example.com, tree cm/small --up -o json]
unread: [Gadget]
objects:
  Tenant acme:
  Widget a: {owners: [Tenant acme], deleted: 1h, finalizers: [example.com/widget]}
  Widget restored:
  ConfigMap leaf:
    owners: [Widget a apiVersion=example.com/v1beta1, Widget gone, Widget restored uid=before-the-restore, Gadget hidden]
  ConfigMap small: {owners: [Tenant acme, Widget gone]}
