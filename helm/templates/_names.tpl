{{/* A StatefulSet's name may have 52 characters, and up to 22 are added to this. */}}
{{- define "tamp.name" -}}
{{- $name := .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-tamp" .Release.Name) (contains "tamp" .Release.Name)) | replace "." "-" -}}
{{- if gt (len $name) 30 -}}
{{- $name = printf "%s-%s" (trunc 23 $name | trimAll "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "tamp.releaseSelector" -}}
app.kubernetes.io/name: tamp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list ROOT COMPONENT), and a minion's POOL after them. */}}
{{- define "tamp.selector" -}}
{{ include "tamp.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- if gt (len .) 2 }}
tamp-pool: {{ index . 2 | quote }}
{{- end }}
{{- end }}

{{/* Takes what tamp.selector does. */}}
{{- define "tamp.labels" -}}
{{- $root := first . -}}
{{ include "tamp.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes (list ROOT SUFFIX COMPONENT), and a minion's POOL after them. */}}
{{- define "tamp.metadata" -}}
{{- $root := first . -}}
name: {{ include "tamp.name" $root }}-{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tamp.labels" (prepend (slice . 2) $root) | nindent 2 }}
{{- end }}

{{- define "tamp.secretName" -}}
{{ .Values.auth.existingSecret | default (printf "%s-auth" (include "tamp.name" .)) }}
{{- end }}

{{- define "tamp.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "tamp.name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "tamp.scheme" -}}
{{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "tamp.controllerHost" -}}
{{ include "tamp.name" . }}-controller.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "tamp.controllerUrl" -}}
{{ include "tamp.scheme" . }}://{{ include "tamp.controllerHost" . }}:{{ .Values.service.port }}
{{- end }}
