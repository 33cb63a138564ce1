"""DuckDB: one writer owns `ledger.duckdb`, and any number of readers use `published/`.

What a transaction takes in is durable once it commits. The published files are derived from the
ledger and immutable, and a manifest names one complete snapshot of them.
"""
