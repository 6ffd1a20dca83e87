{{/* A glob as a regular expression. */}}
{{- define "ownerref-migrator.pattern" -}}
{{ . | replace "." "[.]" | replace "*" ".*" | replace "?" "." }}
{{- end }}

{{/*
The globs for --include. `granted` is what `include` picks among apiGroups and apiResources. A plain
*.GROUP would also take in the groups below GROUP, in which the account has no rights.
`ungranted` are the globs of `include` that pick none of those.
*/}}
{{- define "ownerref-migrator.scope" -}}
{{- $granted := list }}
{{- $ungranted := list }}
{{- $resources := .Values.apiResources | default list }}
{{- if not (or .Values.apiGroups $resources) }}
  {{- $granted = .Values.include | default list }}
{{- else }}
  {{- range $glob := .Values.include | default (list "*") }}
    {{- $picked := list }}
    {{- $full := or (contains "." $glob) (hasSuffix "*" $glob) | ternary $glob (printf "%s.core" $glob) }}
    {{- $parts := splitn "." 2 $full }}
    {{- $groups := printf "%s%s" (contains "*" $parts._0 | ternary "*." "") ($parts._1 | default "*") }}
    {{- $groups = include "ownerref-migrator.pattern" $groups | replace ".*[.]" "(.*[.])?" }}
    {{- range $.Values.apiGroups }}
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
