# Nobody sends the user's refused requests again, but the token controller repeats its own.
run: [impact sa/web secret/token secret/other validatingwebhookconfiguration/policy -n shop -o wide]
objects:
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        failurePolicy: Fail
        clientConfig: {service: {namespace: shop, name: check}}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [DELETE]}]
  ServiceAccount web:
  Secret token: {annotations: {kubernetes.io/service-account.name: web}}
  Secret other:
