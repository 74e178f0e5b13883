{{- $volume := .Values.deepStore.volume }}
{{- if not (or .Values.deepStore.s3.uri $volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "tamp.metadata" (list . "deep-store" "deep-store") | nindent 2 }}
  annotations:
    # It holds the only copy of the tables.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ $volume.accessMode }}]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $volume.size }}}
{{- end }}
