{{- $files := dict }}
{{- range $name, $table := .Values.tables }}
{{- range $part, $document := $table }}
{{- $_ := set $files (printf "%s.%s.json" $name $part) (ternary $document (toPrettyJson $document) (kindIs "string" $document)) }}
{{- end }}
{{- end }}
{{- if $files }}
# A Secret, since a table's config can hold a broker's password.
apiVersion: v1
kind: Secret
metadata: {{- include "tamp.metadata" (list . "tables" "tables") | nindent 2 }}
data:
  {{- range $file, $text := $files }}
  {{ quote $file }}: {{ b64enc $text | quote }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tamp.metadata" (list . "tables" "tables") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    # A job that failed stays, since its log names the cause.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  # Without --wait, the first tries can meet a controller that the upgrade has yet to replace.
  backoffLimit: 4
  template:
    metadata:
      labels: {{- include "tamp.labels" (list . "tables") | nindent 8 }}
    spec:
      {{- include "tamp.podBasics" . | nindent 6 }}
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.controller.nodeSelector }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      containers:
        - name: apply
          {{- include "tamp.containerBasics" . | nindent 10 }}
          args:
            - table
            - apply
            - /tables
            - --controller={{ include "tamp.controllerUrl" . }}
            - --timeout={{ .Values.tablesJob.timeout }}
            {{- if .Values.tablesJob.force }}
            - --force
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - --tls-ca=/tls/ca.crt
            {{- end }}
          env: {{- include "tamp.secretVariable" (list . "TAMP_TOKEN" "admin-token") | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: tables, mountPath: /tables, readOnly: true}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: tables
          secret: {secretName: {{ include "tamp.name" . }}-tables}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
{{- end }}
