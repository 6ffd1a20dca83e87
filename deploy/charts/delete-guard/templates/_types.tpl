{{/* The types that the controller reads: these of the core group, and all of these other groups. */}}
{{- define "delete-guard.types" -}}
{{- $all := has "*" .Values.apiGroups }}
secrets: {{ or $all (has "core" .Values.apiGroups) }}
core:
  - configmaps
  - endpoints
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - podtemplates
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
groups:
  {{- if $all }}
  - "*"
  {{- else }}
  {{- $kubernetes := list "admissionregistration.k8s.io" "apiextensions.k8s.io" "apiregistration.k8s.io" "apps" "autoscaling" "batch" "discovery.k8s.io" "networking.k8s.io" "policy" "rbac.authorization.k8s.io" "scheduling.k8s.io" "snapshot.storage.k8s.io" "storage.k8s.io" }}
  {{- $gitops := list "argoproj.io" "helm.toolkit.fluxcd.io" "kustomize.toolkit.fluxcd.io" "source.toolkit.fluxcd.io" }}
  {{- $clusters := list "bootstrap.cluster.x-k8s.io" "cluster.x-k8s.io" "controlplane.cluster.x-k8s.io" "hypershift.openshift.io" "infrastructure.cluster.x-k8s.io" "metal3.io" }}
  {{- $others := list "postgresql.cnpg.io" "vmoperator.vmware.com" }}
  {{- concat $kubernetes $gitops $clusters $others (without .Values.apiGroups "core") | uniq | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
