{{- /* A pool gets a slot for each subtask that runs or could run. Held work is in neither state. */ -}}
{{- $cluster := include "tamp.name" . }}
{{- $pools := include "tamp.pools" . | fromJson }}
{{- range $name, $pool := $pools }}
{{- $scaling := $pool.autoscaling }}
{{- if ne $scaling.kind "none" }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "the pool %s has a minReplicas above its maxReplicas" $name) }}
{{- end }}
{{- $tags := include "tamp.demandTags" (list $pool $pools) | fromJsonArray }}
{{- $target := dict "apiVersion" "apps/v1" "kind" "StatefulSet" "name" (printf "%s-minion-%s" $cluster $name) }}
{{- $behavior := dict "scaleDown" (dict "stabilizationWindowSeconds" $scaling.scaleDownSeconds) }}
---
metadata: {{- include "tamp.metadata" (list $ (print "minion-" $name) "minion" $name) | nindent 2 }}
{{- if eq $scaling.kind "keda" }}
{{- $patterns := list }}
{{- range $tags }}{{ $patterns = append $patterns (regexQuoteMeta .) }}{{ end }}
{{- $prometheus := $.Values.monitoring.prometheus }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  cooldownPeriod: {{ $scaling.scaleDownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{ toJson $behavior }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "autoscaling with keda needs monitoring.prometheus.url" $prometheus.url | quote }}
        query: {{ printf "sum(max by (minion_tag, state) (tamp_demand_subtasks{namespace=%q, job=%q, minion_tag=~%q}))" $.Release.Namespace $cluster (join "|" $patterns) | quote }}
        threshold: {{ quote $pool.slots }}
        {{- with $prometheus.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $prometheus.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- else }}
{{- if eq (int $scaling.minReplicas) 0 }}
{{- fail (printf "the pool %s can have a minReplicas of 0 only with keda" $name) }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  behavior: {{ toJson $behavior }}
  metrics:
    - type: External
      external:
        metric:
          name: tamp_demand_subtasks
          selector:
            matchLabels: {job: {{ quote $cluster }}}
            matchExpressions:
              - {key: minion_tag, operator: In, values: {{ toJson $tags }}}
        target: {type: AverageValue, averageValue: {{ quote $pool.slots }}}
{{- end }}
{{- end }}
{{- end }}
