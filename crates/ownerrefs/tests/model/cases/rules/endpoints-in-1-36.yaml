# Up to 1.36, the API server deletes a Service's Endpoints itself, and no webhook sees that.
run: [impact svc/web -o wide]
minor: 36
objects:
  Service web:
  Endpoints web:
  Namespace hooks:
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        clientConfig: {service: {namespace: hooks, name: check}}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [endpoints], operations: [DELETE]}]
