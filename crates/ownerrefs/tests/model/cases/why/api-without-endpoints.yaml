run: [why ns/shop]
with: [dead-api, server]
objects:
  EndpointSlice hooks/check-1: {endpoints: []}
  Namespace shop: {deleted: 1h}
