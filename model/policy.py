"""Which observations take part: in the calls, or in what is forwarded."""

from collections.abc import Iterable
from typing import NamedTuple

from buddyledger.model.records import SOURCES, Observation, Source

_PRODUCT = "-"  # Marks a product among the names of sources.


class Policy(NamedTuple):
    sources: tuple[Source, ...] = SOURCES  # The enabled ones, in order of trust.
    excluded_products: frozenset[str] = frozenset()

    def admits(self, observation: Observation) -> bool:
        return (
            observation.source in self.sources and observation.product not in self.excluded_products
        )

    def excluding(self, products: Iterable[str]) -> "Policy":
        return Policy(self.sources, self.excluded_products.union(products))

    def obstacle(self, observation: Observation) -> str:
        """Names what keeps out one that is not admitted."""
        source = observation.source
        return f"{_PRODUCT}{observation.product}" if source in self.sources else source

    def obstacles(self) -> set[str]:
        return {*SOURCES, *self.words()}.difference(self.sources)

    def words(self) -> list[str]:
        """As the store keeps it."""
        return [*self.sources, *(_PRODUCT + name for name in sorted(self.excluded_products))]

    @classmethod
    def from_words(cls, words: list[str]) -> "Policy":
        products = (word.removeprefix(_PRODUCT) for word in words if word.startswith(_PRODUCT))
        return cls(tuple(word for word in words if word in SOURCES), frozenset(products))
