{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $peers := dict "controller" (concat $policy.clients $policy.scrapers) "minion" $policy.scrapers }}
{{- if not .Values.zookeeper.external }}{{ $_ := set $peers "zookeeper" list }}{{ end }}
{{- range $component, $others := $peers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tamp.metadata" (list $ $component $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tamp.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "tamp.releaseSelector" $ | nindent 14 }}
        {{- with $others }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
{{- end }}
