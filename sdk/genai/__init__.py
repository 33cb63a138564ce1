"""Reads the inference spans of any instrumented program. A client may refine what it finds."""
