{{- if not .Values.auth.existingSecret }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "tamp.secretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tamp.metadata" (list . "auth" "auth") | nindent 2 }}
  annotations:
    # ZooKeeper's data outlives the release, and opens to this login alone.
    helm.sh/resource-policy: keep
data:
  {{- range $key, $prefix := dict "admin-token" "" "read-token" "" "zk-auth" "tamp:" }}
  {{ $key }}: {{ get $stored $key | default (print $prefix (randAlphaNum 40) | b64enc) | quote }}
  {{- end }}
{{- end }}
