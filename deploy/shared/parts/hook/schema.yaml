properties:
  uninstallHook: { type: boolean }
