"""Getting records into the store: the pipeline, imports, and requests to the writer.

One process at a time holds the lock and writes. Any other asks it, and every request is safe to
repeat.
"""
