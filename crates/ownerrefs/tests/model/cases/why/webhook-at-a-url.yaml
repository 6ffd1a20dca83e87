# Only the Namespace's conditions show that it is down, and its matchConditions are not evaluated.
run: [why ns/shop]
objects:
  MutatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        clientConfig: {url: "https://check.example.com"}
        matchConditions: [{name: some, expression: "true"}]
        rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [configmaps], operations: ["*"]}]
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: 'failed calling webhook "check.example.com": timeout'}]}
  ConfigMap settings:
