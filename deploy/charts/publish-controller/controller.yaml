{{- $standalone := .Values.vcenter.url }}
{{- if and .Values.takeOver (not $standalone) }}
{{- fail "takeOver needs vcenter.url: without a vCenter, the controller publishes nothing" }}
{{- end }}
args:
  {{- with .Values.grace }}
  - --grace={{ . }}
  {{- end }}
  {{- if $standalone }}
  - --max-uploads={{ .Values.maxUploads }}
  {{- if .Values.takeOver }}
  - --take-over
  {{- end }}
  {{- with .Values.taskWait }}
  - --task-wait={{ . }}
  {{- end }}
  {{- with .Values.retryDelay }}
  - --retry-delay={{ . }}
  {{- end }}
  {{- with .Values.finalizerTimeout }}
  - --finalizer-timeout={{ . }}
  {{- end }}
  {{- end }}

rules:
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinepublishrequests, virtualmachinegrouppublishrequests, virtualmachineimages]
    verbs: [list, watch]
  - apiGroups: [imageregistry.vmware.com]
    resources: [contentlibraryitems]
    verbs: [list, watch]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinepublishrequests/status, virtualmachinegrouppublishrequests/status]
    verbs: [patch]
  # A companion needs this to remove the finalizers that the release left while it was standalone.
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinepublishrequests]
    verbs: [patch]
  {{- if $standalone }}
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachines, virtualmachinegroups]
    verbs: [list, watch]
  - apiGroups: [imageregistry.vmware.com]
    resources: [contentlibraries]
    verbs: [list, watch]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinepublishrequests]
    verbs: [create, delete]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinegrouppublishrequests]
    verbs: [patch, delete]
  # What OwnerReferencesPermissionEnforcement asks of whoever sets blockOwnerDeletion.
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinegrouppublishrequests/finalizers]
    verbs: [update]
  {{- end }}

{{- /* A companion with `namespaces` needs no ClusterRole: it reads the schemas from /openapi/v3. */}}
{{- if or $standalone (not .Values.namespaces) }}

clusterRules:
  # To see that a CRD lacks a field, or is gone so that our finalizer need not wait for its objects.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - contentlibraryitems.imageregistry.vmware.com
      - virtualmachinegrouppublishrequests.vmoperator.vmware.com
      - virtualmachineimages.vmoperator.vmware.com
      - virtualmachinepublishrequests.vmoperator.vmware.com
      {{- if $standalone }}
      - contentlibraries.imageregistry.vmware.com
      - virtualmachinegroups.vmoperator.vmware.com
      - virtualmachines.vmoperator.vmware.com
      {{- end }}
    verbs: [list, watch]
  {{- if $standalone }}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  {{- end }}
{{- end }}

# A companion has the hook too: it may follow a standalone release that left finalizers.
uninstall:
  rules:
    - apiGroups: [vmoperator.vmware.com]
      resources: [virtualmachinepublishrequests]
      verbs: [list, watch, patch]

alerts:
  - alert: KinshipPublishCannotHeal
    expr: max(kinship_notes{ {{- include "kinship.series" . -}}, reason="CannotHeal"}) > 0
    for: 30m
    summary: A publish request says Complete, and the cluster does not tell which image is its own.
  - alert: KinshipPublishFinalizerHeld
    expr: max(kinship_publish_finalizer_held_seconds{ {{- include "kinship.series" . -}} }) > 300
    summary: Our finalizer has held a deleted publish request for over five minutes.
  {{- if $standalone }}
  - alert: KinshipPublishFailed
    expr: max(kinship_publish_requests{ {{- include "kinship.series" . -}}, phase="failed"}) > 0
    for: 5m
    summary: A publish request has failed for good.
  - alert: KinshipPublishRetrying
    expr: max(kinship_notes{ {{- include "kinship.series" . -}}, reason="Retrying"}) > 0
    for: 15m
    summary: A publish request's attempts are refused, lost or failing again and again.
  - alert: KinshipPublishItemUnusable
    expr: max(kinship_notes{ {{- include "kinship.series" . -}}, reason=~"ItemHalfMade|ItemLost|ItemIDInvalid"}) > 0
    for: 15m
    summary: A publish request's library item is half made or gone, and it cannot go on by itself.
  - alert: KinshipPublishWaiting
    expr: >-
      max(kinship_publish_oldest_seconds{ {{- include "kinship.series" . -}}, phase!="uploading"}) > 3600
      or max(kinship_publish_oldest_seconds{ {{- include "kinship.series" . -}}, phase="uploading"}) > 21600
    for: 5m
    summary: A publish request has waited for over an hour, or has been uploading for over six.
  - alert: KinshipPublishRival
    expr: max(kinship_notes{ {{- include "kinship.series" . -}}, reason="VMOperatorPublishing"}) > 0
    severity: critical
    summary: VM Operator's publish controllers are running too, so no upload starts.
  {{- end }}

needs: VM Operator
notes: |
  {{- if $standalone }}
  VM Operator's publish controllers must be off. If its webhooks run, add these to its PRIVILEGED_USERS:
    {{ include "kinship.user" . }}
    {{ include "kinship.user" . }}-uninstall
  {{- else }}
  It runs beside VM Operator: it repairs half-written statuses, and publishes nothing.
  If the release was standalone before, keep its account in VM Operator's PRIVILEGED_USERS until no
  request has the finalizer kinship.dev/publish-controller.
  {{- end }}
