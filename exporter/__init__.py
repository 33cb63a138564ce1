"""Out: forwarding over OTLP, and the lake. No path or content leaves the machine."""
