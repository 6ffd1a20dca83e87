# A recent Event shows a controller at work, so the finalizer's removal is offered only for `quiet`.
run: [why widget/busy, why widget/quiet]
objects:
  Widget busy: {deleted: 1h, finalizers: [example.com/widget]}
  Widget quiet: {deleted: 1h, finalizers: [example.com/widget]}
  Event busy: {involvedObject: {uid: widget-shop-busy}, reason: Draining, message: 3 left, lastTimestamp: "2026-01-01T11:59:50Z"}
  Event quiet: {involvedObject: {uid: widget-shop-quiet}, reason: Draining, message: 3 left, lastTimestamp: "2026-01-01T11:10:00Z"}
