parts: [scope, vcenter, hook]
definitions:
  optionalDuration: { anyOf: [{ const: "" }, { $ref: "#/definitions/duration" }] }
properties:
  grace: { $ref: "#/definitions/optionalDuration" }
  takeOver: { type: boolean }
  maxUploads: { type: integer, minimum: 1, maximum: 65535 }
  taskWait: { $ref: "#/definitions/optionalDuration" }
  retryDelay: { $ref: "#/definitions/optionalDuration" }
  finalizerTimeout: { $ref: "#/definitions/optionalDuration" }
