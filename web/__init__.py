"""The page and its JSON API.

The API takes names and dates, never SQL, and responds with the reports that the terminal uses.
Queries run on threads of their own with a time limit, so none can hold up an export.
"""
