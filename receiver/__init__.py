"""OTLP in: HTTP, gRPC and decoding. It knows no client, and is handed their readers.

An export is acknowledged only after the consumer has returned, which means that it is committed.
If the consumer cannot take it, the answer tells the client to retry. Only allow-listed attributes
are ever decoded into an observation, and nothing that a client sent is logged.
"""
