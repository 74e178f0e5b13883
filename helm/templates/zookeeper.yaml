{{- $zk := .Values.zookeeper }}
{{- if not $zk.external }}
{{- $name := include "tamp.name" . }}
{{- $metadata := include "tamp.metadata" (list . "zookeeper" "zookeeper") }}
{{- $selector := include "tamp.selector" (list . "zookeeper") }}
{{- $stored := lookup "apps/v1" "StatefulSet" .Release.Namespace (print $name "-zookeeper") }}
{{- if and $stored (ne (int $stored.spec.replicas) (int $zk.replicas)) (gt (int $stored.spec.replicas) 0) }}
{{- fail "zookeeper.replicas cannot change: new members could form a quorum that lacks the data" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  zoo.cfg: |
    dataDir=/data
    clientPort=2181
    tickTime=1000
    initLimit=30
    syncLimit=5
    maxSessionTimeout=120000
    maxClientCnxns=0
    autopurge.purgeInterval=1
    autopurge.snapRetainCount=5
    admin.enableServer=false
    4lw.commands.whitelist=ruok,srvr,mntr
    {{- range until (int $zk.replicas) }}
    server.{{ add1 . }}={{ $name }}-zookeeper-{{ . }}.{{ $name }}-zookeepers.{{ $.Release.Namespace }}.svc:2888:3888
    {{- end }}
  start: |
    set -e
    echo $((${POD_NAME##*-} + 1)) >/data/myid
    # A pod's own name may not resolve yet when it starts. 0 tries without end.
    export SERVER_JVMFLAGS=-Dzookeeper.electionPortBindRetry=0
    exec zkServer.sh start-foreground /config/zoo.cfg
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  replicas: {{ $zk.replicas }}
  serviceName: {{ $name }}-zookeepers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      # With no version among them, upgrading Tamp does not restart the ensemble.
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "tamp.podBasics" . | nindent 6 }}
      {{- include "tamp.spread" $selector | nindent 6 }}
      nodeSelector: {{ toJson $zk.nodeSelector }}
      tolerations: {{ toJson $zk.tolerations }}
      containers:
        - name: zookeeper
          image: {{ quote $zk.image }}
          securityContext: {{- toYaml .Values.containerSecurityContext | nindent 12 }}
          command: [bash, /config/start]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: ZK_SERVER_HEAP, value: {{ quote $zk.heapMegabytes }}}
            - {name: ZOO_LOG_DIR, value: /tmp}
            - {name: JMXDISABLE, value: "true"}
          ports:
            - {name: client, containerPort: 2181}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
          startupProbe:
            tcpSocket: {port: 2181}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            tcpSocket: {port: 2181}
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            exec:
              command: [bash, -c, 'exec 3<>/dev/tcp/localhost/2181 && echo srvr >&3 && grep -q ^Mode: <&3']
            periodSeconds: 5
            timeoutSeconds: 4
          resources: {{- toYaml $zk.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-zookeeper}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $zk.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $zk.size }}}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: client, port: 2181}
---
apiVersion: v1
kind: Service
metadata: {{- include "tamp.metadata" (list . "zookeepers" "zookeeper") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: quorum, port: 2888}
    - {name: election, port: 3888}
---
{{ include "tamp.budget" (list $metadata $selector 1) }}
{{- end }}
