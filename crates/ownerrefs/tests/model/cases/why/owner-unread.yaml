run: [why cm/part]
unread: [Widget]
objects:
  ConfigMap part: {owners: [Widget a]}
