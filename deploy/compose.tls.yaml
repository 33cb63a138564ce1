# With compose.yaml: opens the hub's two ports to the network, with TLS. Grafana stays on loopback.
services:
  buddyledger:
    ports: !override
      - 4317:4317
      - 4318:4318
    environment:
      BUDDYLEDGER_BEHIND_TLS_PROXY: "false"
      BUDDYLEDGER_TLS_CERT: /run/secrets/cert
      BUDDYLEDGER_TLS_KEY: /run/secrets/key
    secrets: [cert, key]

# Both files must be readable by the group 10001.
secrets:
  cert:
    file: ${TLS_CERT:?put the path of a PEM certificate chain in deploy/.env}
  key:
    file: ${TLS_KEY:?put the path of the certificate's key in deploy/.env}
