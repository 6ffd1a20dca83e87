args:
  - --guest-route={{ .Values.guestRoute }}
  - --grace={{ .Values.grace | default "5m" }}
  {{- if .Values.deleteUnmirrored }}
  - --delete-unmirrored
  {{- end }}
  {{- with .Values.sourceGrace }}
  - --source-grace={{ . }}
  {{- end }}

rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [list, watch]
  {{- if eq .Values.guestRoute "external" }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}

# Each control plane has a namespace of its own, which is not known when the chart is installed.
clusterRules:
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hostedclusters.hypershift.openshift.io, nodepools.hypershift.openshift.io]
    verbs: [list, watch]
  {{- if eq .Values.guestRoute "service" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [service-network-admin-kubeconfig]
    verbs: [get]
  {{- end }}

alerts:
  - alert: KinshipGuestUnavailable
    expr: max(kinship_guests{ {{- include "kinship.series" . -}} , state="unavailable"}) > 0
    for: 30m
    summary: A guest cluster cannot be reached, or its kubeconfig is missing, bad or expired.

needs: HyperShift
notes: |
  {{- if and (eq .Values.guestRoute "external") (not .Values.namespaces) }}
  Its account can get any Secret by name. Set `namespaces`, or `guestRoute=service`, to narrow that.
  {{- end }}
  {{- if and (eq .Values.guestRoute "service") .Values.proxy.https (not (has ".svc" .Values.proxy.except)) }}
  It reaches the guests by their Services, so add `.svc` to `proxy.except`.
  {{- end }}
  {{- with .Values.sourceGrace }}
  It deletes a live pool's mirror once the source has been away for {{ . }}, which can roll nodes.
  {{- end }}
