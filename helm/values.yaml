# The prefix of every object's name. By default it is the release's name, with -tamp added unless it has that.
fullnameOverride: ""

image:
  # Build it from the repository's Dockerfile, and push it to where your nodes can pull it.
  repository: tamp
  tag: "" # The chart's appVersion by default.
  digest: "" # sha256:..., which takes the tag's place.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets.

# Where the tables are: in S3 if s3.uri is set, and otherwise on a volume that every pod mounts.
deepStore:
  s3:
    uri: "" # s3://BUCKET/PREFIX
    endpoint: "" # Empty for AWS.
    region: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, pods use their service account's role.
    existingSecret: ""
  volume:
    existingClaim: ""
    storageClass: ""
    size: 100Gi
    # ReadWriteOnce will do on a cluster of one node.
    accessMode: ReadWriteMany

zookeeper:
  # HOST:PORT,HOST:PORT of your own ensemble. If it is empty, the chart runs one.
  external: ""
  root: "" # /NAMESPACE/NAME by default.
  sessionTimeout: 10s
  # Closes Tamp's nodes to other clients, with zk-auth from the Secret.
  login: true
  # The rest is about the chart's own ensemble.
  replicas: 3
  image: zookeeper:3.9
  heapMegabytes: 512
  storageClass: ""
  size: 5Gi
  resources:
    requests: {cpu: 100m, memory: 768Mi}
    limits: {memory: 768Mi}
  nodeSelector: {}
  tolerations: []

auth:
  # A Secret with admin-token, read-token and zk-auth (USER:PASSWORD). If it is empty, the chart generates one, which
  # upgrades and uninstalling keep. Name your own if manifests are rendered without the cluster, as Argo CD does.
  existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for HTTPS on every server. docs/kubernetes.md lists the names to cover.
  existingSecret: ""

logFormat: json # Or text.
# "::" for IPv6. $(POD_IP) is the pod's own address, which `kubectl port-forward` cannot reach.
listenAddress: 0.0.0.0

# For controllers and minions alike: say, the variables that table configs name as ${NAME}, or a broker's certificate.
env: []
envFrom: []
volumes: []
volumeMounts: []

controller:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  # Holds parts of uploads on their way to S3.
  scratchSize: 2Gi
  settings: {} # Further flags, such as s3-timeout: 30s.
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Pools of minions, by name. Each overrides minionDefaults, or is {} to take them all. One that is null is left out.
minionPools:
  default: {}

minionDefaults:
  replicas: 2
  tags: [minion_untagged]
  slots: 2
  resources:
    requests: {cpu: "1"}
    limits: {memory: 2Gi} # Kubernetes also requests this much.
  # --memory-limit is this share of the container's limit.
  memoryPercent: 80
  # How long running subtasks may go on once a pod is told to stop.
  drainSeconds: 120
  scratch:
    size: 20Gi
    # With a class, each pod gets a volume of its own for as long as it lives. Without, it requests the size
    # of the node's disk, and is evicted if it uses more.
    storageClass: ""
  maxUnavailable: 1
  autoscaling:
    kind: none # Or keda, or hpa.
    minReplicas: 1 # keda can go to 0.
    maxReplicas: 10
    scaleDownSeconds: 300
  settings: {}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Tables to create or update at each install and upgrade, by any name. Each has a schema and a config, as YAML or as
# JSON text. Taking a table out of here deletes nothing.
tables: {}
tablesJob:
  # How long it waits for a leader. Keep it under helm's --timeout.
  timeout: 4m
  # Accepts a retention that expires over a tenth of a table's rows at once.
  force: false

service:
  type: ClusterIP
  port: 9000
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may call the controllers, besides the release's own pods: your clients and your ingress controller.
  clients: []
  # Peers that may call controllers and minions, to scrape them.
  scrapers: []

monitoring:
  # These two need the Prometheus Operator. Labels are for its selectors.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
  # Where KEDA asks for the backlog, and the TriggerAuthentication if that takes one.
  prometheus: {url: "", authenticationRef: "", authModes: ""}

serviceAccount:
  create: true
  name: ""
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

containerSecurityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
