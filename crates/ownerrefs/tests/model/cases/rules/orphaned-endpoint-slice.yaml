# Only a Service that is still there has its orphaned EndpointSlices deleted.
run: [impact svc/held svc/plain --cascade=orphan]
objects:
  Service held: {finalizers: [example.com/hold]}
  EndpointSlice held-1: {owners: [Service held controls]}
  Service plain:
  EndpointSlice plain-1: {owners: [Service plain controls]}
