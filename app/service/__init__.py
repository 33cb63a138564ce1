"""Keeping the sidecar running under systemd, launchd or Task Scheduler.

A description of the service holds no secret, and nothing here needs an administrator.
"""
