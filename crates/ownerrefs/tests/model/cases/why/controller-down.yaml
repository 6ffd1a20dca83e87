run:
  - why widget/b -n shop
  - impact widget/a -n shop
with: [operator]
objects:
  Widget a: {finalizers: [example.com/widget], finalizersBy: widget-operator}
  Widget b: {deleted: 1h, finalizers: [example.com/widget]}
  Pod ops/widget-operator-1:
    owners: [Deployment widget-operator]
    spec: {serviceAccountName: widget-operator}
    status: {containerStatuses: [{ready: false, state: {waiting: {reason: CrashLoopBackOff}}}]}
