{{- $monitoring := .Values.monitoring }}
{{- $metadata := include "tamp.metadata" (list . "monitoring" "monitoring") | fromYaml }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- merge (deepCopy (pick $monitoring.serviceMonitor "labels")) $metadata | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tamp.releaseSelector" . | nindent 6 }}
      tamp-scrape: "true"
  endpoints:
    - port: {{ include "tamp.scheme" . }}
      scheme: {{ include "tamp.scheme" . }}
      path: /metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ include "tamp.secretName" . | quote }}, key: read-token}
      {{- with .Values.tls.existingSecret }}
      tlsConfig:
        serverName: {{ include "tamp.controllerHost" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      # The rules, the dashboard and the autoscalers know a cluster by its namespace and job.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "tamp.name" . | quote }}}
{{- end }}
{{- if $monitoring.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (deepCopy (pick $monitoring.rules "labels")) $metadata | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (deepCopy (pick $monitoring.dashboard "labels")) $metadata | toYaml | nindent 2 }}
data:
  tamp.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
