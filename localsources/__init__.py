"""Files in: finding the clients' files and reading what is new in them. It knows no client.

Files are only ever opened for reading. A batch carries the cursors that it advances, so a crash
before its commit means reading the same bytes again, which adds nothing. A bad record, an
unreadable file or a fault in a client's code becomes a diagnostic and never stops a scan.
"""
