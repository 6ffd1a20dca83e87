run: [check]
objects:
  Deployment web:
  Widget a:
  ConfigMap wrong-group: {owners: [Deployment web apiVersion=extensions/v1beta1]}
  ConfigMap wrong-kind: {owners: [Widget a apiVersion=v1 kind=Secret]}
