# The object's condition and its last Event are quoted, and the finalizer is left alone.
run: [why widget/a -n shop]
with: [operator]
objects:
  Widget a:
    deleted: 1h
    finalizers: [example.com/widget]
    finalizersBy: widget-operator
    status: {conditions: [{type: Deleting, status: "True", message: the bucket is not empty}]}
  Event failed:
    {involvedObject: {uid: widget-shop-a}, reason: CleanupFailed, message: access denied, lastTimestamp: "2026-01-01T11:59:00Z"}
