run: [check]
objects:
  Widget a:
  Widget other/far:
  ConfigMap part: {owners: [Widget a apiVersion=example.com/v1alpha1, Widget other/far]}
