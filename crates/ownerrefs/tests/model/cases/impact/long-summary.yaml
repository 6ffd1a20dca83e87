# The summary cuts long lists, and puts what holds data first.
run: [impact ns/shop]
with: [volume]
objects:
  ConfigMap settings: {copies: 6}
  Secret password:
  BareMetalHost host:
  Widget a: {copies: 2, finalizers: [example.com/a, example.com/b, example.com/c, example.com/d, example.com/e]}
  Deployment web:
  ReplicaSet web:
  Pod web:
  Service web:
  ServiceAccount web:
  Role web:
