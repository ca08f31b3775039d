# A trial on one machine:  docker compose -f deploy/compose/compose.yaml up --build
# Grafana is at http://localhost:3000, Prometheus at :9090 and Alertmanager at :9093. Nothing outlives `down`.
name: streamens

x-streamens: &streamens
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  volumes:
    - ./pipeline.toml:/etc/streamens/pipeline.toml:ro
    - ../../replay_data:/data:ro
  depends_on:
    input-topic: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.2.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      # These default to three brokers, and transactions need all of them.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  input-topic:
    image: apache/kafka:4.2.1
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic payments --partitions 2
    depends_on:
      kafka: {condition: service_healthy}

  streamens:
    <<: *streamens
    restart: unless-stopped
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')"]
      start_period: 30s

  notify:
    <<: *streamens
    command: notify /etc/streamens/pipeline.toml
    restart: unless-stopped
    stop_grace_period: 1m

  serve:
    <<: *streamens
    command: serve /etc/streamens/pipeline.toml
    ports: ["127.0.0.1:8080:8080"]
    restart: unless-stopped
    stop_grace_period: 40s

  feed:
    <<: *streamens
    command: produce /data/payments.csv --config /etc/streamens/pipeline.toml --rate 10

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: --config.file=/etc/alertmanager/alertmanager.yml --storage.path=/alertmanager --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../alertmanager:/etc/alertmanager:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/streamens.json
    volumes:
      - ../grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../grafana/dashboard.json:/etc/grafana/streamens.json:ro
