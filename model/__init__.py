"""What the other folders agree on: records, counts, keys, errors and the rules of pairing.

Nothing here reads a file, a socket or the clock. Times are epoch milliseconds in UTC.
"""
