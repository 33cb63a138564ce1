apiVersion: 1
providers:
  - name: buddyledger
    folder: buddyledger
    type: file
    options:
      path: /etc/grafana/dashboards
