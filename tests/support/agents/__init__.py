"""The real coding agents other than CodeBuddy, each with a scripted server of its API."""
