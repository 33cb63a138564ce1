"""What every report shares: which calls it covers, and how they are grouped and sorted."""
