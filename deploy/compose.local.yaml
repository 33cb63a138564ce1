# With compose.yaml: one developer's sidecar, reading that developer's CodeBuddy files.
services:
  buddyledger:
    user: ${LOCAL_UID:?put the output of `id -u` in deploy/.env}:10001
    # On the machine's own loopback no token is needed. With one, spans would count as another
    # sender's, and would not join the calls in the files.
    network_mode: host
    ports: !reset []
    environment:
      BUDDYLEDGER_HOST: 127.0.0.1
      BUDDYLEDGER_BEHIND_TLS_PROXY: "false"
    # Not all of ~/.codebuddy, which holds keys. Docker would create a missing folder as root's.
    volumes:
      - type: bind
        source: ${CODEBUDDY_CONFIG_DIR:-~/.codebuddy}/projects
        target: /home/buddyledger/.codebuddy/projects
        read_only: true
        bind: { create_host_path: false }
      - type: bind
        source: ${CODEBUDDY_CONFIG_DIR:-~/.codebuddy}/traces
        target: /home/buddyledger/.codebuddy/traces
        read_only: true
        bind: { create_host_path: false }
