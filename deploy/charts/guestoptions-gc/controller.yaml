{{- $standalone := .Values.vcenter.url }}
{{- if and .Values.takeOver (not $standalone) }}
{{- fail "takeOver needs vcenter.url" }}
{{- end }}
{{- if and .Values.discoverVersions (not $standalone) }}
{{- fail "discoverVersions needs vcenter.url" }}
{{- end }}
args:
  - --grace={{ .Values.grace }}
  {{- if $standalone }}
  - --refresh={{ .Values.refresh }}
  {{- end }}
  {{- if .Values.takeOver }}
  - --take-over
  {{- end }}
  {{- if .Values.discoverVersions }}
  - --discover-versions
  {{- end }}

clusterEvents: true
clusterRules:
  # To see that a CRD lacks a field, or is gone so that our finalizer waits for nothing.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: &crds
      - configtargets.vim.vmware.com
      - virtualmachineconfigoptions.vim.vmware.com
      - virtualmachineguestoptions.vim.vmware.com
    verbs: [list, watch]
  - apiGroups: [vim.vmware.com]
    resources: [virtualmachineconfigoptions]
    verbs: [list, watch, patch{{ if .Values.discoverVersions }}, create, delete{{ end }}]
  - apiGroups: [vim.vmware.com]
    resources: [virtualmachineguestoptions]
    verbs: [list, watch, patch, delete{{ if $standalone }}, create{{ end }}]
  - apiGroups: [vim.vmware.com]
    resources: [virtualmachineguestoptions/status]
    verbs: [patch]
  {{- if $standalone }}
  - apiGroups: [vim.vmware.com]
    resources: [virtualmachineconfigoptions/status]
    verbs: [patch]
  - apiGroups: [vim.vmware.com]
    resources: [configtargets]
    verbs: [list, watch]
  {{- end }}

uninstall:
  clusterRules:
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      resourceNames: *crds
      verbs: [list]
    - apiGroups: [vim.vmware.com]
      resources: [virtualmachineconfigoptions]
      verbs: [list, watch, patch]
    # `delete` is what OwnerReferencesPermissionEnforcement asks of whoever changes a reference.
    - apiGroups: [vim.vmware.com]
      resources: [virtualmachineguestoptions]
      verbs: [list, watch, patch, delete]

alerts:
  - alert: KinshipHardwareVersionUnanswered
    expr: sum(kinship_notes{ {{- include "kinship.series" . -}}, reason=~"NoAnswer|QueryFailed|ConfigTargetNotFound|UnreadableEntry"}) > 0
    for: 1h
    summary: A hardware version's guests are not known, so none of them is pruned.
  - alert: KinshipHardwareVersionHeld
    expr: sum(kinship_notes{ {{- include "kinship.series" . -}}, reason="CleaningUp"}) > 0
    for: 30m
    summary: A deleted VirtualMachineConfigOptions still waits for its guests to be cleaned up.
  {{- if .Values.takeOver }}
  - alert: KinshipTakeOverContested
    expr: sum(kinship_notes{ {{- include "kinship.series" . -}}, reason="UpstreamActive"}) > 0
    for: 5m
    summary: VM Operator has put its finalizer back on a VirtualMachineConfigOptions.
  {{- end }}

needs: VM Operator's vim.vmware.com group
notes: |
  {{- if $standalone }}
  It runs standalone. VM Operator's capability supports_vm_service_vm_config_policy must be off,
  and its three vim.vmware.com webhooks taken out.
  {{- if .Values.discoverVersions }}
  Create one ConfigTarget for each vSphere cluster; the rest follows from those.
  {{- else }}
  You create the ConfigTargets and the VirtualMachineConfigOptions, unless you set discoverVersions.
  {{- end }}
  {{- else }}
  It runs beside VM Operator, and creates no guest options.
  {{- end }}
