"""The checks of `doctor`. Each gives findings, and a finding that is not in order has a remedy."""
