# Beside a real cause, work that the garbage collector has only just been given is no cause.
run: [why widget/recent pod/web]
objects:
  Widget recent: {deleted: 2s, finalizers: [foregroundDeletion]}
  Pod web: {deleted: 1h, spec: {nodeName: lost}}
