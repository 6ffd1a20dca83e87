# The namespace controller does not wait for a pod that it may not delete, so the data goes at once.
run: [impact ns/shop -o wide]
objects:
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        failurePolicy: Fail
        clientConfig: {service: {namespace: shop, name: check}}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}]
  Pod web:
  Secret password:
