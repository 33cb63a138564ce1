"""Helpers that know nothing of calls or clients. They import nothing else of the project."""
