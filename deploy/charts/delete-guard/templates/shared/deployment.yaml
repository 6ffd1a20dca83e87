{{- $controller := include "kinship.controller" . | fromYaml }}
{{- $vcenter := .Values.vcenter | default dict }}
{{- $replicas := .Values.dryRun | ternary (min 1 .Values.replicas) (int .Values.replicas) }}
{{- $volumes := concat ($controller.volumes | default list) .Values.extraVolumes }}
{{- $mounts := concat ($controller.volumeMounts | default list) .Values.extraVolumeMounts }}
{{- if $vcenter.url }}
  {{- $secret := required "vcenter.credentialsSecret is needed with vcenter.url" $vcenter.credentialsSecret }}
  {{- $volumes = append $volumes (dict "name" "vcenter-credentials" "secret" (dict "secretName" $secret)) }}
  {{- $mounts = append $mounts (dict "name" "vcenter-credentials" "mountPath" "/etc/vcenter/credentials" "readOnly" true) }}
  {{- with $vcenter.caConfigMap }}
    {{- $volumes = append $volumes (dict "name" "vcenter-ca" "configMap" (dict "name" .)) }}
    {{- $mounts = append $mounts (dict "name" "vcenter-ca" "mountPath" "/etc/vcenter/ca" "readOnly" true) }}
  {{- end }}
{{- end }}
{{- $env := .Values.extraEnv }}
{{- with .Values.proxy.https }}
  {{- $direct := prepend $.Values.proxy.except "$(KUBERNETES_SERVICE_HOST)" | join "," }}
  {{- $env = concat (list (dict "name" "HTTPS_PROXY" "value" .) (dict "name" "NO_PROXY" "value" $direct)) $env }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "kinship.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kinship.selectorLabels" . | fromYaml) (include "kinship.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kinship.fullname" . }}
      {{- include "kinship.pod" . | nindent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kinship.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: controller
          {{- include "kinship.container" . | nindent 10 }}
          args:
            - run
            - {{ .Values.dryRun | ternary "--dry-run" "--leader-elect" }}
            - {{ printf "--listen=%s:8080" .Values.listenAddress | quote }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- include "kinship.scopeArgs" . | nindent 12 }}
            {{- range list "concurrency" "qps" "burst" "maxDeletes" }}
            {{- $value := index $.Values . }}
            {{- if not (kindIs "invalid" $value) }}
            - --{{ kebabcase . }}={{ toJson $value }}
            {{- end }}
            {{- end }}
            {{- if $vcenter.url }}
            - {{ printf "--vcenter-url=%s" $vcenter.url | quote }}
            - --vcenter-credentials=/etc/vcenter/credentials
            {{- if $vcenter.caConfigMap }}
            - --vcenter-ca-file=/etc/vcenter/ca/ca.crt
            {{- end }}
            {{- if $vcenter.insecure }}
            - --vcenter-insecure
            {{- end }}
            {{- end }}
            {{- range concat ($controller.args | default list) .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if and (not .Values.dryRun) (ne (toString .Values.createLease) "false") }}
---
# The controller would create its Lease. Shipping it makes it go with the release.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
{{- end }}
{{- if and .Values.podDisruptionBudget (gt (int $replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A controller that waits for its CRDs is not ready, and must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kinship.selectorLabels" . | nindent 6 }}
{{- end }}
