parts: [scope]
properties:
  guestRoute: { enum: [external, service] }
  grace: { $ref: "#/definitions/duration" }
  deleteUnmirrored: { type: boolean }
  sourceGrace:
    anyOf: [{ const: "" }, { allOf: [{ $ref: "#/definitions/duration" }, { pattern: "[1-9]" }] }]
