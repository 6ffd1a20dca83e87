# A policy is named if it matches any of the deleted objects, by its labels or by its name.
run: [impact ns/shop]
objects:
  ConfigMap a: {labels: {audited: "false"}}
  ConfigMap b: {labels: {audited: "true"}}
  ConfigMap c: {labels: {audited: "false"}}
  ValidatingAdmissionPolicy by-label:
    spec:
      matchConstraints:
        objectSelector: {matchExpressions: [{key: audited, operator: NotIn, values: ["false"]}]}
        resourceRules: [{apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [configmaps]}]
  ValidatingAdmissionPolicyBinding by-label: {spec: {policyName: by-label, validationActions: [Deny]}}
  ValidatingAdmissionPolicy by-name:
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [configmaps], resourceNames: [c]}]
  ValidatingAdmissionPolicyBinding by-name: {spec: {policyName: by-name, validationActions: [Deny]}}
