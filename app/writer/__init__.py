"""How a command gets something written: as the writer, or by asking the sidecar that is.

One process at a time holds the writer's lock. Every request is safe to repeat. Nothing here prints:
notices go to the log, and failures are raised as `UserError`.
"""
