# With compose.yaml: the hub publishes to a lake, and Grafana shows all of the lake's hubs.
services:
  buddyledger:
    build: &build
      context: ..
      dockerfile: deploy/Dockerfile
      args: { LAKE: "true" }
    environment: &lake
      BUDDYLEDGER_LAKE: ${LAKE:?put the lake's settings in deploy/.env}
      BUDDYLEDGER_LAKE_PASSWORD: ${LAKE_PASSWORD:?}
      BUDDYLEDGER_LAKE_DATA: ${LAKE_DATA:?}
      BUDDYLEDGER_LAKE_S3_ENDPOINT: ${LAKE_S3_ENDPOINT:?}
      BUDDYLEDGER_LAKE_S3_REGION: ${LAKE_S3_REGION:-us-east-1}
      BUDDYLEDGER_LAKE_S3_KEY_ID: ${LAKE_S3_KEY_ID:?}
      BUDDYLEDGER_LAKE_S3_SECRET: ${LAKE_S3_SECRET:?}

  mirror:
    build: *build
    command: [mirror, /mirror, --follow]
    environment: *lake
    restart: unless-stopped
    # As process 1 it would ignore the signal to stop.
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      disable: true
    tmpfs: [/tmp]
    volumes:
      - mirror:/mirror

  grafana:
    volumes:
      - mirror:/buddyledger/views.duckdb.tmp:ro,nocopy

volumes:
  mirror:
