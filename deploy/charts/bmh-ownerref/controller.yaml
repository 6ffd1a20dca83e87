{{- $series := include "kinship.series" . }}
{{- $machines := list }}
{{- range .Values.consumers }}
  {{- $name := splitn "." 2 . }}
  {{- $machines = append $machines (dict "group" $name._1 "plural" (printf "%ss" (lower $name._0))) }}
{{- end }}
args:
  {{- range .Values.consumers }}
  - --consumer={{ . }}
  {{- end }}
  - --max-hold={{ .Values.maxHold }}
  {{- if .Values.noReferences }}
  - --no-references
  {{- end }}

# `delete` on hosts is what OwnerReferencesPermissionEnforcement asks of whoever changes a reference.
rules:
  - &hosts
    apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [list, watch, patch, delete]
  {{- range $machines }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ quote .plural }}]
    verbs: [list, watch, patch]
  {{- if not $.Values.noReferences }}
  # It asks for this when a reference of CAPM3's, which has blockOwnerDeletion, gets a new UID.
  - apiGroups: [{{ quote .group }}]
    resources: [{{ .plural }}/finalizers]
    verbs: [update]
  {{- end }}
  {{- end }}
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [list, watch]

clusterRules:
  - &crds
    apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - baremetalhosts.metal3.io
      - hardwaredata.metal3.io
      - clusters.cluster.x-k8s.io
      {{- range $machines }}
      - {{ .plural }}.{{ .group }}
      {{- end }}
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
clusterEvents: true

uninstall:
  args:
    {{- range .Values.consumers }}
    - --consumer={{ . }}
    {{- end }}
  rules:
    - *hosts
    {{- range $machines }}
    - apiGroups: [{{ quote .group }}]
      resources: [{{ quote .plural }}]
      verbs: [list, watch, patch]
    {{- end }}
  clusterRules:
    - *crds

alerts:
  {{- if not .Values.dryRun }}
  - alert: KinshipGuardMissing
    expr: max(kinship_guard_effective{ {{- $series -}} }) == 0
    for: 5m
    severity: critical
    summary: No admission policy is known to stop the garbage collector from deleting hosts.
  {{- end }}
  - alert: KinshipMachineHeld
    expr: max(kinship_notes{ {{- $series -}} , reason="HeldLong"}) > 0
    for: 5m
    summary: A deleted machine has waited for its host for over an hour.

needs: Metal3 and its Cluster API provider
notes: |
  Before `clusterctl move`, install this chart on the target cluster too, and label these CRDs in
  both clusters, or clusterctl leaves the hosts or their inventory behind:

    kubectl label crd baremetalhosts.metal3.io clusterctl.cluster.x-k8s.io=
    {{- if .Values.noReferences }} clusterctl.cluster.x-k8s.io/move= clusterctl.cluster.x-k8s.io/move-hierarchy={{ end }}
    kubectl label crd hardwaredata.metal3.io hostfirmwaresettings.metal3.io hostfirmwarecomponents.metal3.io firmwareschemas.metal3.io clusterctl.cluster.x-k8s.io=
  {{- if and .Values.guard.enabled .Values.dryRun }}

  The guard of a dry run only warns: it does not stop the garbage collector from deleting a host.
  {{- else if .Values.guard.enabled }}

  The guard, the policy and bindings labelled kinship.dev/guard=baremetalhosts, stays after an
  uninstall. Delete it only once no host has an owner reference.
  {{- end }}
