"""Writes the dashboards and the data source: `python -m deploy.grafana.generator`.

The dashboards read only `calls`, `uncounted` and `diagnostics`, so a lake can serve them too.
"""
