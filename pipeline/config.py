"""What the pipeline needs to know of the settings."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from buddyledger.localsources.discovery import Place
from buddyledger.model.policy import Policy
from buddyledger.model.users import UserAttributes
from buddyledger.sdk.client import Root
from buddyledger.usage.pricing.rates import Pricing


class Config(NamedTuple):
    folder: Path  # The data folder.
    policy: Policy
    memory_mb: int
    places: Callable[[Sequence[Root]], list[Place]]  # The folders to read under some roots.
    pricing: Callable[[], Pricing]
    retention_cutoff_ms: Callable[[], int | None]  # Calls that started before it are forgotten.
    attributes: Sequence[str]  # Those that become columns.
    user_attributes: UserAttributes
