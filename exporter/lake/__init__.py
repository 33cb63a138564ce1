"""The lake: several hubs' published calls in one DuckLake.

It works from the published files, so a lake that is down never holds up the ledger. `mirror`
goes the other way, and makes published files of the whole lake.
"""
