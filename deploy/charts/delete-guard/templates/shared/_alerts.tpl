{{/* The alerts of every controller. Each has a section in docs/operations.md. */}}
{{- define "kinship.alerts" -}}
{{- $series := include "kinship.series" . -}}
alerts:
  - alert: KinshipNoLeader
    expr: absent(kinship_leader{ {{- $series -}} } == 1)
    for: 5m
    severity: critical
    summary: No replica leads, so no work is done.
  - alert: KinshipNotReady
    expr: max(kinship_ready{ {{- $series -}} }) == 0
    for: 15m
    summary: No replica has its first lists. A CRD or a right may be missing.
  - alert: KinshipStalled
    expr: max(kinship_queue_oldest_seconds{ {{- $series -}} } and kinship_leader == 1) > 600
    for: 5m
    summary: Work has waited in the queue for over ten minutes.
  - alert: KinshipKeysFailing
    expr: max(kinship_keys_failing{ {{- $series -}} }) > 0
    for: 30m
    summary: Work on some objects keeps failing.
  - alert: KinshipSourcesFailing
    expr: max(kinship_sources_failing{ {{- $series -}} }) > 0
    for: 30m
    summary: Some resources cannot be listed or watched.
  - alert: KinshipFieldsMissing
    expr: max(kinship_fields_missing{ {{- $series -}} }) > 0
    for: 5m
    summary: A CRD lacks a field that the controller uses, so the work that depends on it is held.
  - alert: KinshipDeleteBrake
    expr: sum(increase(kinship_deletes_braked_total{ {{- $series -}} }[15m])) > 0
    severity: critical
    summary: More deletes were planned than maxDeletes allows. They go on as the window moves.
  {{- if (.Values.vcenter).url }}
  - alert: KinshipVCenterUnreachable
    expr: max(kinship_vcenter_up{ {{- $series -}} }) == 0
    for: 15m
    summary: The last call to vCenter did not get through.
  - alert: KinshipVCenterPrivilegeMissing
    expr: max(kinship_vcenter_privileges_missing{ {{- $series -}} } and kinship_leader == 1) > 0
    for: 15m
    summary: The vCenter user lacks a privilege that the controller needs.
  {{- end }}
{{- end }}
