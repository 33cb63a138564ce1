"""The vendor's export of billed requests, beside the ledger's credits.

Nothing of the export is stored. Its prompt column is never picked out, and no error quotes a cell.
"""
