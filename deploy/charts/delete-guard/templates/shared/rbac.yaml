{{- $name := include "kinship.fullname" . }}
{{- $home := list }}
{{- if not .Values.dryRun }}
  {{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
  {{- $home = append $home (merge (dict "resourceNames" (list $name) "verbs" (list "get" "update")) $leases) }}
  {{- $home = append $home (merge (dict "verbs" (list "create")) $leases) }}
{{- end }}
{{- $rights := include "kinship.controller" . | fromYaml }}
{{- include "kinship.account" (dict "root" . "account" $name "annotations" dict "rights" $rights "home" $home) }}
