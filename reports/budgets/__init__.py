"""Budgets: as the settings state them, and how much of each is used in its current period."""
