# From 1.37 on, a controller deletes a Service's Endpoints, so a dead webhook can refuse that.
run: [impact svc/web -o wide]
minor: 37
objects:
  Service web:
  Endpoints web:
  Namespace hooks:
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        clientConfig: {service: {namespace: hooks, name: check}}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [endpoints], operations: [DELETE]}]
