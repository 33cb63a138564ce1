"""Clients from other packages, which declare the entry point `buddyledger.clients`.

A plugin gets all that a built-in client gets. One that cannot be loaded is named and skipped, and a
fault in one of its functions costs only the file or record at hand. Settings are made from saved
outlines, so a command that reads nothing imports no plugin.
"""
