run: [why -A]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap other/part: {owners: [Widget shop/a blocks apiVersion=example.com/v1alpha1]}
