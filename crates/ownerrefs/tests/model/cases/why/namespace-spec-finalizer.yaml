# A finalizer in a Namespace's spec comes off through the `finalize` subresource.
run: [why ns/shop]
objects:
  Namespace shop: {deleted: 1h, spec: {finalizers: [example.com/tenant]}}
