"""Helpers that know nothing of calls or clients, and import nothing else of the project."""
