parts: [vcenter, hook]
properties:
  grace: { $ref: "#/definitions/duration" }
  refresh: { $ref: "#/definitions/duration" }
  takeOver: { type: boolean }
  discoverVersions: { type: boolean }
