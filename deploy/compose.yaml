# A hub and Grafana, both on this machine's loopback. See docs/deploy.md.
# Add compose.local.yaml for one developer's own files, or compose.tls.yaml to let a team in.
name: buddyledger

services:
  buddyledger:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 45s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      # Published ports arrive from outside the container, so it starts only once a token exists.
      BUDDYLEDGER_HOST: 0.0.0.0
      # Tokens stay on this machine, because the ports below are on its loopback. To open them to
      # the network, add compose.tls.yaml or a proxy with TLS.
      BUDDYLEDGER_BEHIND_TLS_PROXY: "true"
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    tmpfs: [/tmp]
    volumes:
      - data:/data
      - published:/data/published

  grafana:
    # The plugin needs glibc, which the default image lacks.
    image: grafana/grafana:12.4.3-ubuntu
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      buddyledger:
        condition: service_healthy
    # The group of the published files.
    group_add: ["10001"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password and put it in deploy/.env}
      GF_PLUGINS_PREINSTALL_SYNC: motherduck-duckdb-datasource@0.4.5@https://github.com/motherduckdb/grafana-duckdb-datasource/releases/download/v0.4.5/motherduck-duckdb-datasource-0.4.5.zip
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS: motherduck-duckdb-datasource
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/usage.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/views.duckdb:/buddyledger/views.duckdb:ro
      # The only folder that the data source may read.
      - published:/buddyledger/views.duckdb.tmp:ro,nocopy
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  data:
  published:
  grafana:
