"""Sends calls elsewhere: over OTLP to a hub or a back end, and to the lake.

No path or content leaves the machine. A destination that is down never holds up the ledger, and is
tried again until it has everything.
"""
