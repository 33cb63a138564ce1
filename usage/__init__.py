"""Reads token counts from the providers' responses, and prices them.

Only `PriceBook` reads anything, the price list and the clock, and only once a price is asked for.
The names below are the public Python API (docs/python.md).
"""

from buddyledger.model.counts import Counts
from buddyledger.model.errors import InvalidRecord
from buddyledger.usage.pricing.book import PriceBook
from buddyledger.usage.pricing.costs import Cost
from buddyledger.usage.pricing.prices import Price
from buddyledger.usage.providers.anthropic import SideCall
from buddyledger.usage.responses import Accumulator, Response, read_response

__all__ = [
    "Accumulator",
    "Cost",
    "Counts",
    "InvalidRecord",
    "Price",
    "PriceBook",
    "Response",
    "SideCall",
    "read_response",
]
