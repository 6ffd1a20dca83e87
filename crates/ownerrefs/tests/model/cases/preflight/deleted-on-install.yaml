# Once the type is installed, the garbage collector finds that these owners are gone.
run: [preflight -f crds.json]
uninstalled: [Tenant]
newCrds: {Tenant: [v1]}
objects:
  Widget a:
  ConfigMap part: {owners: [Tenant gone]}
  Secret below: {owners: [ConfigMap part]}
  ConfigMap shared: {owners: [Tenant gone, Widget a]}
  Namespace acme: {owners: [Tenant gone]}
  Secret acme/content:
