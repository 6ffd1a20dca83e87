{{/* These labels tell the release's policies, bindings and LienSets from those of another. */}}
{{- define "delete-guard.release" -}}
kinship.dev/release: {{ include "kinship.fullname" . | quote }}
kinship.dev/release-namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "delete-guard.selector" -}}
kinship.dev/release={{ include "kinship.fullname" . }},kinship.dev/release-namespace={{ .Release.Namespace }}
{{- end }}

{{/* Takes the root and the policy's role. The controller and `kubectl ownerrefs` know it by that. */}}
{{- define "delete-guard.metadata" -}}
name: {{ include "kinship.clusterName" .root }}.{{ .role }}
labels:
  {{- include "kinship.labels" .root | nindent 2 }}
  {{- include "delete-guard.release" .root | nindent 2 }}
  kinship.dev/delete-guard: {{ .role }}
{{- end }}

{{/* What both policies match. `Exemption` in crates/ownership/src/protection.rs gives the reasons. */}}
{{- define "delete-guard.deletes" -}}
resourceRules:
  - apiGroups: ["*"]
    apiVersions: ["*"]
    resources: ["*"]
    operations: [DELETE]
excludeResourceRules:
  - apiGroups: ["", discovery.k8s.io]
    apiVersions: ["*"]
    resources: [pods, endpoints, endpointslices]
    operations: [DELETE]
{{- end }}

{{- define "delete-guard.isExempt" -}}
has(oldObject.metadata.deletionTimestamp)
|| has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations
{{- end }}

{{- define "delete-guard.scope" -}}
{{- with .Values.namespaces -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values: {{ toJson . }}
{{- end }}
{{- end }}

{{- $name := include "kinship.clusterName" . }}
{{- $actions := or .Values.dryRun (eq .Values.mode "warn") | ternary "[Warn, Audit]" "[Deny]" }}
{{- $emergency := "In an emergency, delete the ValidatingAdmissionPolicyBinding" }}
{{- $types := include "delete-guard.types" . | fromYaml }}
{{- /* This one needs neither the controller nor its CRD. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "labels") | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "delete-guard.deletes" . | nindent 4 }}
    objectSelector:
      matchLabels:
        kinship.dev/protect: "true"
    {{- include "delete-guard.scope" . | nindent 4 }}
  validations:
    - reason: Forbidden
      expression: |-
        {{- include "delete-guard.isExempt" . | nindent 8 }}
      messageExpression: >-
        request.kind.kind + ' ' + (has(oldObject.metadata.namespace) ? oldObject.metadata.namespace + '/' : '')
        + oldObject.metadata.name + ' is protected. If it may go, first remove its label kinship.dev/protect.
        {{ $emergency }} {{ $name }}.labels'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "labels") | nindent 2 }}
spec:
  policyName: {{ $name }}.labels
  validationActions: {{ $actions }}
---
{{- /*
This one sees every delete in the cluster. With `Fail`, or with `parameterNotFoundAction: Deny`, it
would refuse them all while the LienSets or their CRD are missing.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "liens") | nindent 2 }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: kinship.dev/v1alpha1
    kind: LienSet
  matchConstraints:
    {{- include "delete-guard.deletes" . | nindent 4 }}
  variables:
    - name: uid
      expression: oldObject.metadata.uid
    {{- /* The API server chooses the propagation policy in this order. */}}
    - name: policy
      expression: >-
        has(request.options.propagationPolicy) ? string(request.options.propagationPolicy)
        : has(request.options.orphanDependents) && request.options.orphanDependents ? 'Orphan'
        : has(oldObject.metadata.finalizers) && 'foregroundDeletion' in oldObject.metadata.finalizers ? 'Foreground'
        : !has(request.options.orphanDependents) && has(oldObject.metadata.finalizers) && 'orphan' in oldObject.metadata.finalizers ? 'Orphan'
        : 'Background'
    - name: field
      expression: >-
        variables.uid in params.spec.anyDelete ? 'anyDelete'
        : variables.uid in params.spec.cascadingDelete && variables.policy != 'Orphan' ? 'cascadingDelete'
        : variables.uid in params.spec.foregroundDelete && variables.policy == 'Foreground' ? 'foregroundDelete'
        : ''
  validations:
    - reason: Forbidden
      expression: |-
        variables.field == ''
        || {{ include "delete-guard.isExempt" . | indent 8 | trim }}
      messageExpression: >-
        'this delete would take the protected ' + params.spec[variables.field][variables.uid][0] + '. '
        + {'anyDelete': '', 'cascadingDelete': 'With --cascade=orphan it stays. ', 'foregroundDelete': 'With --cascade=background it stays. '}[variables.field]
        + 'If it may go, first remove its label kinship.dev/protect.
        {{ $emergency }} {{ $name }}.liens'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "liens") | nindent 2 }}
spec:
  policyName: {{ $name }}.liens
  validationActions: {{ $actions }}
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels:
        {{- include "delete-guard.release" . | nindent 8 }}
{{- if not (has "*" $types.groups) }}
---
{{- /* The controller cannot send an Event about an object that it does not read. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "unread") | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [CREATE, UPDATE]
    excludeResourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: {{ concat $types.core ($types.secrets | ternary (list "secrets") list) | toJson }}
        operations: ["*"]
      - apiGroups: {{ toJson $types.groups }}
        apiVersions: ["*"]
        resources: ["*"]
        operations: ["*"]
    objectSelector:
      matchLabels:
        kinship.dev/protect: "true"
    {{- include "delete-guard.scope" . | nindent 4 }}
  validations:
    - expression: oldObject != null && has(oldObject.metadata.labels) && 'kinship.dev/protect' in oldObject.metadata.labels
      messageExpression: >-
        'delete-guard does not read ' + request.resource.resource + ', so it refuses the delete of this object, but not
        that of its namespace or its owners. Add ' + (request.resource.group == '' ? 'core' : request.resource.group)
        + ' to apiGroups in its chart'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "delete-guard.metadata" (dict "root" . "role" "unread") | nindent 2 }}
spec:
  policyName: {{ $name }}.unread
  validationActions: [Warn]
{{- end }}
