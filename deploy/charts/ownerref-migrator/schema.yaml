parts: [scope]
definitions:
  groups: { type: array, uniqueItems: true, items: { type: string, pattern: "^[a-z0-9][-a-z0-9.]*$" } }
  globs: { type: array, items: { type: string, pattern: "^[-a-z0-9.*?]+$" } }
  resources: { type: array, items: { type: string, pattern: "^[a-z0-9-]+\\.[-a-z0-9.]+$" } }
  optionalDuration: { anyOf: [{ const: "" }, { $ref: "#/definitions/duration" }] }
properties:
  apiGroups: { type: array, uniqueItems: true, items: { type: string, pattern: "^([a-z0-9][-a-z0-9.]*|[*])$" } }
  apiResources: { $ref: "#/definitions/resources" }
  include: { $ref: "#/definitions/globs" }
  exclude: { $ref: "#/definitions/globs" }
  ownerGroups: { $ref: "#/definitions/groups" }
  clusterOwners: { $ref: "#/definitions/resources" }
  rewrite: { enum: ["", all, broken, force] }
  auditInterval: { $ref: "#/definitions/optionalDuration" }
  collect:
    properties:
      mode: { enum: ["off", stalled] }
      resources: { $ref: "#/definitions/globs" }
      grace: { $ref: "#/definitions/optionalDuration" }
  admissionPolicy: { type: boolean }
