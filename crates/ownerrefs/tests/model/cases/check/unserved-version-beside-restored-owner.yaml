run: [check]
objects:
  Widget a:
  Widget restored:
  ConfigMap part: {owners: [Widget a apiVersion=example.com/v1alpha1, Widget restored uid=before-the-restore]}
