run: [why ns/shop]
with: [webhook, server]
objects:
  EndpointSlice hooks/check-1: {endpoints: [{conditions: {ready: false}}]}
  Namespace shop: {deleted: 1h}
  ConfigMap settings:
