# A Namespace takes all of its content, whatever owns or guards that, and whatever the policy.
run: [impact ns/shop -o wide, impact ns/shop --cascade=orphan -o wide]
with: [guard]
objects:
  Tenant acme:
  ConfigMap owned: {owners: [Tenant acme]}
  ConfigMap orphaning: {finalizers: [orphan]}
  BareMetalHost guarded:
  ClusterRole of-the-namespace: {owners: [Namespace shop]}
  ConfigMap other/unrelated:
