{{- $collect := eq .Values.collect.mode "stalled" }}
{{- if and $collect (not .Values.collect.resources) }}
{{- fail "collect.resources must name what collect.mode=stalled may delete" }}
{{- end }}
{{- $scope := include "ownerref-migrator.scope" . | fromYaml }}
{{- $rights := include "ownerref-migrator.rights" . | fromYaml }}
{{- $resources := $rights.apiResources }}
{{- $narrow := or $rights.apiGroups $resources }}
args:
  {{- range concat $scope.granted $scope.ungranted }}
  - --include={{ . }}
  {{- end }}
  {{- range .Values.exclude }}
  - --exclude={{ . }}
  {{- end }}
  {{- range $rights.ownerGroups }}
  - --owner-group={{ . }}
  {{- end }}
  {{- with .Values.rewrite }}
  - --rewrite={{ . }}
  {{- end }}
  {{- with .Values.auditInterval }}
  - --audit-interval={{ . }}
  {{- end }}
  {{- if $collect }}
  - --collect=stalled
  {{- range .Values.collect.resources }}
  - --collect-resources={{ . }}
  {{- end }}
  {{- with .Values.collect.grace }}
  - --grace={{ . }}
  {{- end }}
  {{- end }}

# No `get`: on "*" it would take in pods/exec and nodes/proxy. A live read is a list by name.
# `delete` is what OwnerReferencesPermissionEnforcement asks of whoever changes a reference.
rules:
  {{- if or $rights.apiGroups (not $narrow) }}
  - apiGroups:
      {{- range $rights.apiGroups | default (list "*") }}
      - {{ eq . "core" | ternary "" . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [list, watch, patch, delete]
  {{- end }}
  {{- range $resources }}
  {{- $name := splitn "." 2 . }}
  - apiGroups: [{{ eq $name._1 "core" | ternary "" $name._1 | quote }}]
    resources: [{{ quote $name._0 }}]
    verbs: [list, watch, patch, delete]
  {{- end }}
  {{- if and $narrow $rights.ownerGroups }}
  - apiGroups:
      {{- range $rights.ownerGroups }}
      - {{ eq . "core" | ternary "" . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [list]
  {{- end }}

clusterRules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  {{- range .Values.clusterOwners }}
  {{- $name := splitn "." 2 . }}
  - apiGroups: [{{ eq $name._1 "core" | ternary "" $name._1 | quote }}]
    resources: [{{ quote $name._0 }}]
    verbs: [list]
  {{- end }}
  {{- if $collect }}
  # It deletes nothing that a policy labelled kinship.dev/guard protects.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    verbs: [list]
  {{- end }}

{{- $series := include "kinship.series" . }}
# Longer than the usual audit interval, so that two audits have to agree.
alerts:
  - alert: KinshipOwnershipErrors
    expr: sum(kinship_findings{ {{- $series -}} , finding!~"stale-version|duplicate|cycle|stuck-terminating"}) > 0
    for: 45m
    summary: Some owner references are broken, or a foreground deletion is stuck.
  - alert: KinshipAuditIncomplete
    expr: max(kinship_audit_unseen{ {{- $series -}} } and kinship_leader == 1) > 0
    for: 45m
    summary: The audit could not read everything, so it may have missed errors.

notes: |
  {{- if $narrow }}
  It covers:
    {{- range concat $rights.apiGroups $resources }}
    {{ . }}
    {{- end }}
  {{- else }}
  It covers every API group.
  {{- end }}
  {{- if $rights.isDefault }}
  That is the default scope, which leaves out Secrets. Set `apiGroups` for other operators, or add
  the chart's values-cluster-api.yaml for the Secrets that Cluster API owns.
  {{- else if not $narrow }}
  Its account can list Secrets{{ if not .Values.namespaces }}, and delete the policy that confines it{{ end }}.
  Name API groups in `apiGroups` to narrow its rights.
  {{- else if or (has "core" $rights.apiGroups) (has "core" $rights.ownerGroups) (has "secrets.core" $resources) }}
  Its account can list Secrets.
  {{- end }}
  {{- with $scope.ungranted }}
  The chart grants no rights on {{ join ", " . }}, which `include` names. Grant them yourself,
  or add to `apiGroups`.
  {{- end }}
  {{- if $collect }}
  It deletes what a stalled garbage collector leaves in: {{ join ", " .Values.collect.resources }}.
  {{- end }}
