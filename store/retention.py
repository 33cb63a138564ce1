"""The ledger's record that someone has confirmed a retention for this store.

The record names the data folder, so it does not hold for a copy of the store in another place.
A backup leaves it out.
"""

from pathlib import Path

from buddyledger.model.keys import key_of
from buddyledger.store.ledger import Ledger

CONFIRMATION = "retention"  # The fact's name.


def confirm(ledger: Ledger, folder: Path, days: int) -> None:
    with ledger.transaction():
        ledger.set_fact(CONFIRMATION, f"{days} {_place(folder)}")


def confirmed_days(ledger: Ledger, folder: Path) -> int | None:
    days, _, place = ledger.facts().get(CONFIRMATION, "").partition(" ")
    return int(days) if place == _place(folder) else None


def _place(folder: Path) -> str:
    return key_of(folder.resolve().as_uri())
