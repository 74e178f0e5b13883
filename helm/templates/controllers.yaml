{{- $own := .Values.controller -}}
{{- $settings := dict "deep-store" (.Values.deepStore.s3.uri | default "/deep-store/tables") -}}
{{ include "tamp.servers" (dict "root" . "suffix" "controller" "identity" (list "controller") "own" $own "port" 9000
     "settings" $settings "scratch" (dict "size" $own.scratchSize) "graceSeconds" 30 "maxUnavailable" 1) }}
---
{{ include "tamp.podNames" (list . "controller" 9000) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tamp.metadata" (list . "controller" "controller") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tamp.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: {{ include "tamp.scheme" . }}, port: {{ .Values.service.port }}, targetPort: 9000}
