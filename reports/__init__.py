"""Queries, shared by the terminal and the page so that their totals agree.

Every query takes a reader's connection and a `Selection`. Users' text reaches SQL only as a quoted
literal. Unknown stays NULL, and each total says how many calls it could not include.
"""

from buddyledger.store.engine import Connection

__all__ = ["Connection"]
