# A Namespace and a CRD are finished through a subresource. No webhook is asked when the API server
# empties a CRD, or about a webhook's configuration.
run:
  - impact ns/shop -o wide
  - impact crd/widgets.example.com -o wide
  - impact crd/gadgets.example.org -o wide
  - impact validatingwebhookconfiguration/policy -o wide
objects:
  Namespace hooks:
  Namespace shop:
  CustomResourceDefinition widgets.example.com: {labels: {check: status}}
  Gadget other/a:
  ValidatingWebhookConfiguration policy:
    webhooks:
      - name: check.example.com
        clientConfig: &dead {service: {namespace: hooks, name: check}}
        rules:
          - {apiGroups: [""], apiVersions: [v1], resources: [namespaces/finalize], operations: [UPDATE]}
          - {apiGroups: [example.org, admissionregistration.k8s.io], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}
      - name: status.example.com
        clientConfig: *dead
        objectSelector: {matchLabels: {check: status}}
        rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/status"], operations: [UPDATE]}]
