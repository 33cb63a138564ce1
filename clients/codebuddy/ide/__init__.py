"""The IDE and the editor extension: their store of turns, their logs and their session database.

Every fact about them is reported by others. `Data/Public`, which holds the logins, is never
opened, and of a message, a log line or a session only ids, counts and the folder are kept.
"""

from buddyledger.clients.codebuddy.ide import history, layout, logs, projects

ROOTS = layout.ROOTS
FORMATS = (*history.FORMATS, *logs.FORMATS, *projects.FORMATS)
