"""The ledger's tables, one module for each group. The caller opens the transaction."""
