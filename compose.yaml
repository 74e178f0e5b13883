# A cluster on one machine: export TAMP_TOKEN=$(openssl rand -hex 24); docker compose up --build
name: tamp

x-server: &server
  image: tamp:local
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  depends_on: [zookeeper]
  environment:
    TAMP_ZK: zookeeper:2181/tamp
    TAMP_HOST: 0.0.0.0
    TAMP_ADMIN_TOKEN: ${TAMP_TOKEN:?set it to a token of at least 8 characters}

services:
  zookeeper:
    image: zookeeper:3.9
    restart: unless-stopped
    environment:
      ZOO_ADMINSERVER_ENABLED: "false"
      ZOO_AUTOPURGE_PURGEINTERVAL: "1"
    volumes: [zookeeper-data:/data, zookeeper-log:/datalog]

  controller:
    <<: *server
    build: .
    command: [controller, --deep-store, /var/lib/tamp/deep-store, --advertised-host, controller]
    ports: ["127.0.0.1:9000:9000"]
    volumes: [tables:/var/lib/tamp]

  minion:
    <<: *server
    pull_policy: never
    depends_on: [controller]
    command: [minion, --work-dir, /var/tmp/work, --memory-limit, 1G]
    mem_limit: 1280m
    stop_grace_period: 40s
    deploy: {replicas: 2}
    volumes: [tables:/var/lib/tamp, /var/tmp]

volumes:
  tables:
  zookeeper-data:
  zookeeper-log:
