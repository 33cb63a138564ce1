"""Counts every CodeBuddy and WorkBuddy model call exactly once."""
