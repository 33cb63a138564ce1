"""Changes to the clients' own settings files, and their undoing. It names no client.

A write changes only the values of its change, and one that fails leaves the file as it was. Every
edit is in the journal before it is in the file, so whatever was written can be undone.
"""
