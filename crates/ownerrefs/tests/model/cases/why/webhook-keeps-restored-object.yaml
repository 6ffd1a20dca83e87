# Once the webhook is mended, the garbage collector would delete an object whose owner was restored.
run: [why cm/part]
with: [webhook]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a uid=before-the-restore]}
