"""Saved answers, for the repeated report and the status line. Neither has to load DuckDB then.

An answer is a file in the data folder, with figures and no content. A command uses it only while
its seal fits the settings, the clients' files and the store. The sidecar keeps the status line's
answer current itself, and vouches for it by holding a lock.
"""
