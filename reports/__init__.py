"""Reports, shared by the terminal and the page so that their totals agree.

A report takes a reader's connection and a `Selection`, and returns structs whose fields are the
keys of its JSON. Users' text reaches SQL only as a quoted literal. Unknown stays None, and each
total says how many calls it could not include. `caveats` decides what is said beside a total, and
the front ends word it.
"""

from buddyledger.store.engine import Connection

__all__ = ["Connection"]
