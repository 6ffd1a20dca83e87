run: [why cm/part]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a apiVersion=v1 kind=Secret]}
