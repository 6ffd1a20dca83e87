run:
  - impact crd/shades.example.com
objects:
  ConfigMap other:
  CustomResourceDefinition shades.example.com:
    spec: {group: example.com, scope: Namespaced, names: {kind: Shade, plural: shades}, versions: [{name: v1, served: false, storage: true}]}
