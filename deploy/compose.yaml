# Kafka, the agent, a simulated feed and Prometheus on one machine, published on loopback only.
#
#   export VITALMEND_WEB_TOKEN=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build
#
# Or the agent alone, with no Kafka:
#
#   docker compose -f deploy/compose.yaml up --build --detach serve
name: vitalmend

x-vitalmend: &vitalmend
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-after-agent: &after-agent
  agent:
    condition: service_healthy

services:
  kafka:
    image: apache/kafka:3.9.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A client could otherwise make a topic with the wrong partitions and cleanup policy.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  agent:
    <<: *vitalmend
    depends_on:
      kafka:
        condition: service_healthy
    ports: ["127.0.0.1:6066:6066"]
    stop_grace_period: 30s
    environment:
      VITALMEND_BROKER: kafka:19092
      VITALMEND_REPLICATION: 1
      VITALMEND_WEB_BIND: 0.0.0.0
      VITALMEND_WEB_TOKEN: ${VITALMEND_WEB_TOKEN:?set it to the output of openssl rand -hex 24}
    healthcheck: &ready
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:6066/ready")
      interval: 10s
      timeout: 5s
      start_period: 5m

  feed:
    <<: *vitalmend
    depends_on: *after-agent
    init: true
    entrypoint: [python, /feed/simulated_feed.py]
    volumes: ["./simulated_feed.py:/feed/simulated_feed.py:ro"]
    environment:
      VITALMEND_BROKER: kafka:19092

  # A real feed: docker compose -f deploy/compose.yaml up --build nightscout prometheus
  nightscout:
    <<: *vitalmend
    profiles: [nightscout]
    depends_on: *after-agent
    command: [feed, nightscout, "${NIGHTSCOUT_URL:-}"]
    environment:
      VITALMEND_BROKER: kafka:19092
      VITALMEND_NIGHTSCOUT_TOKEN: ${VITALMEND_NIGHTSCOUT_TOKEN:-}

  serve:
    <<: *vitalmend
    profiles: [serve]
    command: [serve, --store, /var/lib/vitalmend]
    # Set VITALMEND_PUBLISH=0.0.0.0 for phones to reach the page or to upload.
    ports: ["${VITALMEND_PUBLISH:-127.0.0.1}:6066:6066"]
    volumes: ["store:/var/lib/vitalmend"]
    stop_grace_period: 30s
    healthcheck: *ready
    environment:
      VITALMEND_WEB_BIND: 0.0.0.0
      VITALMEND_WEB_TOKEN: ${VITALMEND_WEB_TOKEN:?set it to the output of openssl rand -hex 24}
      VITALMEND_WEB_HOSTS: ${VITALMEND_WEB_HOSTS:-}
      VITALMEND_NIGHTSCOUT: ${VITALMEND_NIGHTSCOUT:-}
      VITALMEND_NIGHTSCOUT_TOKEN: ${VITALMEND_NIGHTSCOUT_TOKEN:-}
      VITALMEND_DEXCOM: ${VITALMEND_DEXCOM:-}
      VITALMEND_DEXCOM_PASSWORD: ${VITALMEND_DEXCOM_PASSWORD:-}
      VITALMEND_DEXCOM_REGION: ${VITALMEND_DEXCOM_REGION:-}
      VITALMEND_NOTIFY: ${VITALMEND_NOTIFY:-}
      VITALMEND_HEARTBEAT_URL: ${VITALMEND_HEARTBEAT_URL:-}
      VITALMEND_DISPLAY_UNIT: ${VITALMEND_DISPLAY_UNIT:-}
      VITALMEND_PAGE_URL: ${VITALMEND_PAGE_URL:-}
      VITALMEND_TZ: ${VITALMEND_TZ:-}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

volumes:
  kafka:
  prometheus:
  store:
