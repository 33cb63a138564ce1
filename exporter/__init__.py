"""Out: forwarding over OTLP, and the lake."""
