# Your own ZooKeeper and Secrets, TLS, two pools that scale, and all the optional objects.
deepStore:
  s3: {uri: s3://lake/tamp, region: eu-north-1, existingSecret: s3-credentials}
zookeeper:
  external: zk-0.zk:2181,zk-1.zk:2181,zk-2.zk:2181
auth: {existingSecret: tamp-tokens}
tls: {existingSecret: tamp-tls}

minionPools:
  default:
    autoscaling: {kind: hpa, maxReplicas: 8}
  large:
    # For tables whose tasks say minionInstanceTag: large.
    tags: [large]
    slots: 1
    resources:
      requests: {cpu: "4", memory: 16Gi}
      limits: {cpu: "4", memory: 16Gi}
    drainSeconds: 900
    scratch: {size: 200Gi, storageClass: fast}
    autoscaling: {kind: keda, minReplicas: 0, maxReplicas: 4}

ingress: {enabled: true, className: nginx, host: tamp.example.com, tlsSecret: tamp-example-com}
networkPolicy:
  enabled: true
  clients:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
  prometheus: {url: "http://prometheus-operated.monitoring.svc:9090"}
