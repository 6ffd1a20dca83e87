# The remedy depends on whether `fix` would find the owner, and on who wrote the reference.
run: [preflight --remove example.com/v1beta1]
objects:
  Widget a:
  ConfigMap current: {owners: [Widget a]}
  ConfigMap stale: {owners: [Widget a apiVersion=example.com/v1beta1]}
  ConfigMap applied: {owners: [Widget a apiVersion=example.com/v1beta1], appliedBy: argocd}
  ConfigMap owner-gone: {owners: [Widget gone apiVersion=example.com/v1beta1]}
  ConfigMap owner-restored: {owners: [Widget a apiVersion=example.com/v1beta1 uid=before-the-restore]}
  ConfigMap broken-already: {owners: [Widget a apiVersion=example.com/v1alpha1]}
  ClusterRole above: {owners: [Widget a apiVersion=example.com/v1beta1]}
