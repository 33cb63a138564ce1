"""The status line. A client runs it after every message, so it must answer at once.

It shows figures that the sidecar or an earlier run has saved, and leaves any reading of files to
another process.
"""
