"""Saved results, by which a repeated report and the status line do without DuckDB.

A result is a file in the data folder, with figures and names but no content. There is one rule: it
is used for the question that it was saved for, while its inputs are unchanged. The inputs are the
settings, the clients' files and the store. A process that holds the status lock replaces the status
line's result as they change, so nobody else has to look at them.
"""
