{{/* A glob as a regular expression. */}}
{{- define "ownerref-migrator.pattern" -}}
{{ . | replace "." "[.]" | replace "*" ".*" | replace "?" "." }}
{{- end }}

{{/*
The apiGroups, apiResources and ownerGroups that are in force, and `isDefault` if the values name no
scope. Where the first two are both empty, the account has rights on every type.
*/}}
{{- define "ownerref-migrator.rights" -}}
{{- $values := .Values }}
{{- $rights := pick $values "apiGroups" "apiResources" "ownerGroups" }}
{{- $collects := eq $values.collect.mode "stalled" }}
{{- if has "*" ($values.apiGroups | default list) }}
  {{- $rights = pick $values "ownerGroups" }}
{{- else if not (or $values.apiGroups $values.apiResources $values.ownerGroups $values.include $values.exclude $values.namespaces $values.selector $collects) }}
  {{- $groups := (.Files.Get "values-cluster-api.yaml" | fromYaml).apiGroups }}
  {{- $groups = concat $groups (list
    "hypershift.openshift.io" "certificates.hypershift.openshift.io" "scheduling.hypershift.openshift.io"
    "vmoperator.vmware.com" "imageregistry.vmware.com" "vim.vmware.com") }}
  {{- $rights = dict "apiGroups" $groups "apiResources" (list "configmaps.core") "ownerGroups" $groups "isDefault" true }}
{{- end }}
{{- merge $rights (dict "apiGroups" list "apiResources" list "ownerGroups" list) | toYaml }}
{{- end }}

{{/*
The globs for --include. `granted` is what `include` picks among apiGroups and apiResources. A plain
*.GROUP would also take in the groups below GROUP, in which the account has no rights.
`ungranted` are the globs of `include` that pick none of those.
*/}}
{{- define "ownerref-migrator.scope" -}}
{{- $rights := include "ownerref-migrator.rights" . | fromYaml }}
{{- $granted := list }}
{{- $ungranted := list }}
{{- $resources := $rights.apiResources }}
{{- if not (or $rights.apiGroups $resources) }}
  {{- $granted = .Values.include | default list }}
{{- else }}
  {{- range $glob := .Values.include | default (list "*") }}
    {{- $picked := list }}
    {{- $full := or (contains "." $glob) (hasSuffix "*" $glob) | ternary $glob (printf "%s.core" $glob) }}
    {{- $parts := splitn "." 2 $full }}
    {{- $groups := printf "%s%s" (contains "*" $parts._0 | ternary "*." "") ($parts._1 | default "*") }}
    {{- $groups = include "ownerref-migrator.pattern" $groups | replace ".*[.]" "(.*[.])?" }}
    {{- range $rights.apiGroups }}
      {{- if regexMatch (printf "^%s$" $groups) . }}
        {{- $picked = append $picked (printf "%s/%s" . $glob) }}
      {{- end }}
    {{- end }}
    {{- range $resources }}
      {{- if regexMatch (printf "^%s$" (include "ownerref-migrator.pattern" $full)) . }}
        {{- $picked = append $picked . }}
      {{- end }}
    {{- end }}
    {{- $granted = concat $granted $picked }}
    {{- if not $picked }}{{ $ungranted = append $ungranted $glob }}{{ end }}
  {{- end }}
{{- end }}
{{- dict "granted" (uniq (default list $granted)) "ungranted" $ungranted | toYaml }}
{{- end }}
