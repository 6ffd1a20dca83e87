run: [impact ns/hooks]
with: [server]
objects:
  CustomResourceDefinition widgets.example.com:
    spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: hooks, name: check}}}}}
