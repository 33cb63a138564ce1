"""Changes to the clients' own settings files, and their undoing. It names no client.

A file is replaced whole or not at all, and only the values of a change differ afterwards. Every
edit is in the journal before it is in the file, so whatever was written can be undone.
"""
