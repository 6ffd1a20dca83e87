# Each ConfigMap is matched by another dead webhook, or is spared by its selectors.
run: [impact cm --all -A -o wide]
objects:
  Namespace hooks:
  Namespace watched: {labels: {watch: "true"}}
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: by-namespace.example.com
        clientConfig: &dead {service: {namespace: hooks, name: check}}
        rules: &rules [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
        namespaceSelector: {matchLabels: {watch: "true"}}
      - {name: by-label.example.com, clientConfig: *dead, rules: *rules, objectSelector: {matchLabels: {check: always}}}
      - name: by-condition.example.com
        clientConfig: *dead
        rules: *rules
        objectSelector: {matchLabels: {check: maybe}}
        matchConditions: [{name: some, expression: "true"}]
      - {name: fails-open.example.com, clientConfig: *dead, rules: *rules, failurePolicy: Ignore}
  ConfigMap watched/by-namespace:
  ConfigMap by-label: {labels: {check: always}}
  ConfigMap by-condition: {labels: {check: maybe}}
  ConfigMap spared:
