"""What every report shares: which calls it covers, its measures, and grouping, paging and rows."""
