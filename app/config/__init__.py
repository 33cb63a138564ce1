"""The settings, and where their file and the data folder are. A bad value names its origin."""
