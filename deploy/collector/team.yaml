# With config.yaml: a Collector that a team shares, in front of its hub. See docs/collector.md.
#   otelcol-contrib --config config.yaml --config team.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        tls: &tls
          cert_file: ${env:TLS_CERT}
          key_file: ${env:TLS_KEY}
        auth:
          authenticator: bearertokenauth
      http:
        endpoint: 0.0.0.0:4318
        tls: *tls
        auth:
          authenticator: bearertokenauth

extensions:
  # The hub believes whatever name comes through here, so only the team may send.
  bearertokenauth:
    token: ${env:TEAM_TOKEN}

exporters:
  otlp_http/buddyledger:
    endpoint: ${env:HUB_ENDPOINT}
    headers:
      Authorization: Bearer ${env:RELAY_TOKEN}
    tls:
      ca_file: ${env:HUB_CA:-}

service:
  extensions: [file_storage, bearertokenauth]
