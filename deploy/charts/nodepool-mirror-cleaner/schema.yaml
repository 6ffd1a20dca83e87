parts: [scope]
properties:
  guestRoute: { enum: [external, service] }
  deleteUnmirrored: { type: boolean }
  sourceGrace:
    anyOf: [{ const: "" }, { allOf: [{ $ref: "#/definitions/duration" }, { pattern: "[1-9]" }] }]
