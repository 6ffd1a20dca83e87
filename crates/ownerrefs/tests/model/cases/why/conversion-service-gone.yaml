run: [why]
objects:
  Namespace hooks:
  CustomResourceDefinition widgets.example.com:
    spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: hooks, name: convert}}}}}
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
