# The finding is about the time alone, so it stands though the dependents may be unread.
run: [check]
unread: [Secret]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
