"""The commands, and how they print. A mistake of the user's never ends in a traceback."""
