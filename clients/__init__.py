"""What each client writes."""
