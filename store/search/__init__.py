"""Finds the stored records whose calls a new record could change.

The search may find too many, which only costs time. It never finds too few.
"""
