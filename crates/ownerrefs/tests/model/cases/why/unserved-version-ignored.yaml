# `fix` would leave the dependent alone, so it gets a patch.
run: [why]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap part: {owners: [Widget a blocks apiVersion=example.com/v1alpha1], annotations: {kinship.dev/ignore: "true"}}
