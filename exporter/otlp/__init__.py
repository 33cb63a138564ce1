"""Forwarding over OTLP, and the sidecar's own metrics.

The store is the queue. A record counts as forwarded once the destination has acknowledged it and
the bookmark is committed, so a crash repeats at most one batch, under the same ids. A record is
given up only when the destination refuses that very record, and `doctor` then says so.

This module imports nothing: a sidecar that sends nowhere never loads the OpenTelemetry SDK.
"""
