# Only a backup tool may update the type. Any Event since the deletion rules the removal out.
run: [why widget/silent -n shop, why widget/heard -n shop]
with: [backup-tool]
objects:
  Widget silent: {deleted: 1h, finalizers: [example.com/widget]}
  Widget heard: {deleted: 1h, finalizers: [example.com/widget]}
  Event heard: {involvedObject: {uid: widget-shop-heard}, reason: Draining, message: 3 left, lastTimestamp: "2026-01-01T11:10:00Z"}
