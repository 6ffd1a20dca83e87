{{/* Grafana's model of the dashboard, as YAML. A panel is a title, a unit, a legend and a query. */}}
{{- define "kinship.dashboard" -}}
{{- $s := `{namespace=~"$namespace", job=~"$job"}` }}
{{- $rate := printf "%s[$__rate_interval]" $s }}
{{- $panels := list
  (list "Leaders" "short" "" (printf "sum by (job) (kinship_leader%s)" $s))
  (list "Ready replicas" "short" "" (printf "sum by (job) (kinship_ready%s)" $s))
  (list "Failing watches" "short" "" (printf "max by (job) (kinship_sources_failing%s)" $s))
  (list "Queued keys" "short" "" (printf "max by (job) (kinship_queue_depth%s and kinship_leader == 1)" $s))
  (list "Longest wait in the queue" "s" "" (printf "max by (job) (kinship_queue_oldest_seconds%s and kinship_leader == 1)" $s))
  (list "Failing keys" "short" "" (printf "max by (job) (kinship_keys_failing%s)" $s))
  (list "Reconciles" "ops" "{{outcome}}" (printf "sum by (job, outcome) (rate(kinship_reconciles_total%s))" $rate))
  (list "Reconcile time, 99th percentile" "s" "" (printf "histogram_quantile(0.99, sum by (job, le) (rate(kinship_reconcile_duration_seconds_bucket%s)))" $rate))
  (list "Kept, held or skipped" "short" "{{reason}}" (printf "max by (job, reason) (kinship_notes%s)" $s))
  (list "Writes by reason" "ops" "{{verb}} {{reason}}" (printf "sum by (job, verb, reason) (rate(kinship_writes_total%s))" $rate))
  (list "Writes by outcome" "ops" "{{outcome}}" (printf "sum by (job, outcome) (rate(kinship_writes_total%s))" $rate))
  (list "Braked deletes" "ops" "" (printf "sum by (job) (rate(kinship_deletes_braked_total%s))" $rate))
-}}
uid: kinship
title: Kinship
tags: [kinship, kubernetes]
schemaVersion: 39
refresh: 1m
time: { from: now-6h, to: now }
templating:
  list:
    - { name: datasource, type: datasource, query: prometheus }
    {{- range list "namespace" "job" }}
    - name: {{ . }}
      type: query
      datasource: { type: prometheus, uid: $datasource }
      query: label_values(kinship_build_info, {{ . }})
      refresh: 2
      multi: true
      includeAll: true
    {{- end }}
panels:
  {{- range $index, $panel := $panels }}
  - id: {{ add1 $index }}
    type: timeseries
    title: {{ index $panel 0 | quote }}
    gridPos: { "x": {{ mul 8 (mod $index 3) }}, "y": {{ mul 8 (div $index 3) }}, w: 8, h: 8 }
    datasource: { type: prometheus, uid: $datasource }
    fieldConfig: { defaults: { unit: {{ index $panel 1 }}, min: 0 }, overrides: [] }
    targets:
      - refId: A
        legendFormat: {{ printf "{{job}} %s" (index $panel 2) | trim | quote }}
        expr: {{ index $panel 3 | quote }}
  {{- end }}
{{- end }}
