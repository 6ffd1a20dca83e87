run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap part: {copies: 2, owners: [Widget a blocks apiVersion=example.com/v1alpha1]}
