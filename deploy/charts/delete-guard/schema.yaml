parts: [hook]
properties:
  mode: { enum: [deny, warn] }
  namespaces:
    type: array
    uniqueItems: true
    items: { type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" }
  apiGroups:
    type: array
    uniqueItems: true
    items: { type: string, pattern: "^(\\*|[a-z0-9]([-.a-z0-9]*[a-z0-9])?)$" }
