"""The snapshot that readers see: immutable Parquet files, a manifest, and views over them.

Everything here is derived from the ledger, so any file can be written again.
"""
