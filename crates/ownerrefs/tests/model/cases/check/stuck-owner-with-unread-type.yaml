# Known fault: the answer does not say that it cannot tell whether the owner is stuck.
run: [check]
unread: [Secret]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
