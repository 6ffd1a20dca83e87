# Once the webhook is mended, the garbage collector would delete an object whose owner was restored.
# Known fault: the first command lets the garbage collector delete the object before the second saves it.
run: [why cm/part]
with: [webhook]
objects:
  Widget a:
  ConfigMap part: {owners: [Widget a uid=before-the-restore]}
