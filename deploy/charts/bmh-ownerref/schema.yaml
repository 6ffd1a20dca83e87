parts: [scope, hook]
properties:
  consumers:
    type: array
    minItems: 1
    uniqueItems: true
    items: { type: string, pattern: "^[A-Z][A-Za-z0-9]*(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$" }
  maxHold: { $ref: "#/definitions/duration" }
  noReferences: { type: boolean }
  guard:
    properties:
      enabled: { type: boolean }
      extraUsers: { type: array, uniqueItems: true, items: { type: string, pattern: "^[-A-Za-z0-9:@._/]+$" } }
  admissionPolicy: { type: boolean }
