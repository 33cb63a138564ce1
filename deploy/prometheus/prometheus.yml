# Scrapes a hub. The token comes from `buddyledger token create --user prometheus --scope read`.
global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: buddyledger
    scheme: https
    authorization:
      credentials_file: buddyledger.token
    static_configs:
      - targets: ["hub.example.com:4318"]
