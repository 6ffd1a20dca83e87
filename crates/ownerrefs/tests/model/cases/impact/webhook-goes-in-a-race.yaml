# Two namespaces are emptied side by side, and one has the server of a webhook for the other.
run:
  - impact ns/hooks ns/shop
with: [webhook, server]
objects:
  ConfigMap part:
