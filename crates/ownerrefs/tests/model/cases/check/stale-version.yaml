# `fix` moves a reference to the current version, unless a manager applies the old one.
run: [check, check --fail-on=warning -o name]
objects:
  Widget a:
  ConfigMap plain: {owners: [Widget a apiVersion=example.com/v1beta1]}
  ConfigMap applied: {owners: [Widget a apiVersion=example.com/v1beta1], appliedBy: argocd}
