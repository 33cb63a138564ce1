"""What a call costs, at the user's own prices or else at list prices.

No price is guessed: a model without one stays unpriced. A call with unknown counts costs what is
known of it.
"""
