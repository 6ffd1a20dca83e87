# An object with kinship.dev/ignore is not reported.
run: [check, check -o json, check --fail-on=never -o name]
objects:
  Widget a:
  ConfigMap plain: {owners: [Widget a apiVersion=example.com/v1alpha1]}
  ConfigMap applied: {owners: [Widget a apiVersion=example.com/v1alpha1], appliedBy: argocd}
  ConfigMap ignored: {owners: [Widget a apiVersion=example.com/v1alpha1], annotations: {kinship.dev/ignore: "true"}}
