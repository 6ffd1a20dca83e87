# A Secret may block the owner, so nothing is offered that would finish its deletion.
run: [why]
unread: [Secret]
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
