"""Which observations take part in the calls or in what is forwarded, and how they are read."""

from collections.abc import Iterable
from typing import NamedTuple

from buddyledger.model.records import SOURCES, Observation, Source

_PRODUCT = "-"  # Marks a product among the names of sources.


class Policy(NamedTuple):
    sources: tuple[Source, ...] = SOURCES  # The enabled ones, in order of trust.
    excluded_products: frozenset[str] = frozenset()
    model_prefixes: tuple[str, ...] = ()  # Every client's `own_model_prefixes`.

    def admits(self, observation: Observation) -> bool:
        return (
            observation.source in self.sources and observation.product not in self.excluded_products
        )

    def excluding(self, products: Iterable[str]) -> "Policy":
        return self._replace(excluded_products=self.excluded_products.union(products))

    def admitting_all(self) -> "Policy":
        return Policy(model_prefixes=self.model_prefixes)

    def plain_model(self, name: str) -> str:
        """A model's name as its responses state it, without the prefix that a request gave it."""
        for prefix in self.model_prefixes:
            name = name.removeprefix(prefix)
        return name

    def obstacle(self, observation: Observation) -> str:
        """The source or the product because of which an observation is not admitted."""
        source = observation.source
        return f"{_PRODUCT}{observation.product}" if source in self.sources else source

    def obstacles(self) -> set[str]:
        """The disabled sources and the excluded products, as `obstacle` names them."""
        return {*SOURCES, *self.words()}.difference(self.sources)

    def words(self) -> list[str]:
        """The sources and the excluded products as a list, which the store can keep."""
        return [*self.sources, *(_PRODUCT + name for name in sorted(self.excluded_products))]

    @classmethod
    def from_words(cls, words: list[str]) -> "Policy":
        products = (word.removeprefix(_PRODUCT) for word in words if word.startswith(_PRODUCT))
        return cls(tuple(word for word in words if word in SOURCES), frozenset(products))
