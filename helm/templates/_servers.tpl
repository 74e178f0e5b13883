{{/* The flags that controllers and minions share, as JSON. */}}
{{- define "tamp.sharedSettings" -}}
{{- $zk := .Values.zookeeper -}}
{{- $name := include "tamp.name" . -}}
{{- $hosts := $zk.external | default (printf "%s-zookeeper.%s.svc:2181" $name .Release.Namespace) -}}
{{- $root := $zk.root | default (printf "/%s/%s" .Release.Namespace $name) -}}
{{- $settings := dict "zk" (print $hosts $root) "zk-session-timeout" $zk.sessionTimeout "log-format" .Values.logFormat -}}
{{- with .Values.deepStore.s3.endpoint }}{{ $_ := set $settings "s3-endpoint" . }}{{ end -}}
{{- with .Values.deepStore.s3.region }}{{ $_ := set $settings "s3-region" . }}{{ end -}}
{{- if .Values.tls.existingSecret -}}
{{- $_ := merge $settings (dict "tls-cert" "/tls/tls.crt" "tls-key" "/tls/tls.key" "tls-ca" "/tls/ca.crt") -}}
{{- end -}}
{{- toJson $settings -}}
{{- end }}

{{/* What every pod that runs `tamp` has. */}}
{{- define "tamp.podBasics" -}}
serviceAccountName: {{ include "tamp.serviceAccountName" . }}
automountServiceAccountToken: false
# A Service named tamp would set TAMP_PORT.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "tamp.containerBasics" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- /* A number in a values file is a float, which prints with an exponent. */ -}}
{{- $version := print ":" (ternary $tag (int64 $tag) (kindIs "string" $tag)) -}}
{{- with .Values.image.digest }}{{ $version = print "@" . }}{{ end -}}
image: {{ print .Values.image.repository $version | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.containerSecurityContext | nindent 2 }}
{{- end }}

{{/* Takes (list ROOT VARIABLE KEY). */}}
{{- define "tamp.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "tamp.secretName" (first .) | quote }}, key: {{ index . 2 }}}
{{- end }}

{{/* Takes a selector's labels as text. */}}
{{- define "tamp.spread" -}}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- $ | nindent 8 }}
  {{- end }}
{{- end }}

{{/* The ConfigMap, StatefulSet and disruption budget of the controllers, or of one pool. */}}
{{- define "tamp.servers" -}}
{{- $root := .root -}}
{{- $values := $root.Values -}}
{{- $name := include "tamp.name" $root -}}
{{- $metadata := include "tamp.metadata" (concat (list $root .suffix) .identity) -}}
{{- $selector := include "tamp.selector" (prepend .identity $root) -}}
{{- $role := first .identity -}}
{{- $service := printf "%s-%ss" $name $role -}}
{{- $ownSettings := .own.settings | default dict -}}
{{- range $flag, $value := dict "drain-timeout" "drainSeconds" "slots" "slots" "tags" "tags" -}}
{{- if hasKey $ownSettings $flag }}{{ fail (printf "%s cannot be in settings: set the pool's %s" $flag $value) }}{{ end -}}
{{- end -}}
{{- $settings := mergeOverwrite (include "tamp.sharedSettings" $root | fromJson) .settings $ownSettings | toPrettyJson -}}
{{- $resources := deepCopy (.own.resources | default dict) -}}
{{- if not .scratch.storageClass -}}
{{- $_ := merge $resources (dict "requests" (dict "ephemeral-storage" .scratch.size)) -}}
{{- end -}}
{{- $scheme := include "tamp.scheme" $root | upper -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  settings.json: | {{- $settings | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  {{- if not .autoscaled }}
  replicas: {{ .own.replicas }}
  {{- end }}
  serviceName: {{ $service }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tamp.labels" (prepend .identity $root) | fromYaml) (.own.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/settings" (sha256sum $settings)) (.own.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "tamp.podBasics" $root | nindent 6 }}
      {{- include "tamp.spread" $selector | nindent 6 }}
      terminationGracePeriodSeconds: {{ .graceSeconds }}
      {{- range $key, $value := pick .own "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ $role }}
          {{- include "tamp.containerBasics" $root | nindent 10 }}
          args:
            - {{ $role }}
            - --config=/config/settings.json
            - {{ printf "--host=%s" $values.listenAddress | quote }}
            - --port={{ .port }}
            - --advertised-host=$(POD_NAME).{{ $service }}.{{ $root.Release.Namespace }}.svc
          ports:
            - {name: {{ lower $scheme }}, containerPort: {{ .port }}}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: TMPDIR, value: /scratch}
            {{- include "tamp.secretVariable" (list $root "TAMP_ADMIN_TOKEN" "admin-token") | nindent 12 }}
            {{- include "tamp.secretVariable" (list $root "TAMP_READ_TOKEN" "read-token") | nindent 12 }}
            {{- if $values.zookeeper.login }}
            {{- include "tamp.secretVariable" (list $root "TAMP_ZK_AUTH" "zk-auth") | nindent 12 }}
            {{- end }}
            {{- if and (eq $role "minion") (not (hasKey $ownSettings "threads")) }}
            # Without a limit on CPU, this is the node's.
            - name: TAMP_THREADS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
            {{- end }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- $envFrom := $values.envFrom }}
          {{- with $values.deepStore.s3.existingSecret }}
          {{- $envFrom = prepend $envFrom (dict "secretRef" (dict "name" .)) }}
          {{- end }}
          {{- with $envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          # An outage of ZooKeeper fails only readiness, and one of Kafka none of the three.
          startupProbe:
            httpGet: {path: /health/liveness, port: {{ .port }}, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health/liveness, port: {{ .port }}, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 9
          readinessProbe:
            httpGet: {path: /health, port: {{ .port }}, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 3
          resources: {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: scratch, mountPath: /scratch}
            {{- if not $values.deepStore.s3.uri }}
            - {name: deep-store, mountPath: /deep-store}
            {{- end }}
            {{- if $values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- with $values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-{{ .suffix }}}
        - name: scratch
          {{- if .scratch.storageClass }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote .scratch.storageClass }}
                resources: {requests: {storage: {{ .scratch.size }}}}
          {{- else }}
          emptyDir: {sizeLimit: {{ .scratch.size }}}
          {{- end }}
        {{- if not $values.deepStore.s3.uri }}
        - name: deep-store
          persistentVolumeClaim:
            claimName: {{ $values.deepStore.volume.existingClaim | default (printf "%s-deep-store" $name) | quote }}
        {{- end }}
        {{- with $values.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{ include "tamp.budget" (list $metadata $selector .maxUnavailable) }}
{{- end }}

{{/* Takes (list METADATA SELECTOR MAX_UNAVAILABLE). */}}
{{- define "tamp.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- first . | nindent 2 }}
spec:
  maxUnavailable: {{ last . }}
  # Or an outage, in which no pod is ready, would keep nodes from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- index . 1 | nindent 6 }}
{{- end }}

{{/* Gives each pod a name, ready or not. Takes (list ROOT ROLE PORT). */}}
{{- define "tamp.podNames" -}}
{{- $root := first . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tamp.metadata" (list $root (printf "%ss" (index . 1)) (index . 1)) | nindent 2 }}
    tamp-scrape: "true"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tamp.selector" (list $root (index . 1)) | nindent 4 }}
  ports:
    - {name: {{ include "tamp.scheme" $root }}, port: {{ last . }}}
{{- end }}
