run:
  - why widget/a
objects:
  Widget a: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap keys: {owners: [Widget a blocks], labels: {keep: "true"}}
  ValidatingAdmissionPolicy keep:
    spec:
      validations: [{expression: "false"}]
      matchConstraints:
        objectSelector: {matchLabels: {keep: "true"}}
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]
  ValidatingAdmissionPolicyBinding keep: {spec: {policyName: keep, validationActions: [Deny]}}
