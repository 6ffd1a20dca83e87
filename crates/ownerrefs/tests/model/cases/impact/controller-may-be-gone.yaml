# Only a backup tool may update the type.
run: [impact widget/a -n shop]
with: [backup-tool]
objects:
  Widget a: {finalizers: [example.com/widget]}
