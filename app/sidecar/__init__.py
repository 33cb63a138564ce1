"""The running sidecar: the server, who gets in, and the worker that writes.

An export is acknowledged once it is committed to the inbox. The worker reconciles it afterwards.
"""
