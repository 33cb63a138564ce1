"""Which stored calls stay on the machine, and how many of the others wait to be sent."""

from collections.abc import Collection
from typing import NamedTuple

from buddyledger.store import rows
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import folders, sessions
from buddyledger.store.withheld import Withheld

# Every call with its folder and repository, as it is published. Other senders' have no folder.
_PLACED = sessions.placed_calls(folders.projects_sql({}))


class Kept(NamedTuple):
    """The lookups of records that stay because of their folder."""

    excluded: set[int]
    unplaced: set[int]  # Their folder is not known, or not yet.


def kept_among(ledger: Ledger, lookups: Collection[int], withheld: Withheld) -> Kept:
    """Those of these records that `forward_exclude` keeps on the machine.

    A record stays with its call, so telemetry that names no folder stays with its session.
    """
    if not withheld.folders:
        return Kept(set(), set())

    def of_calls(condition: str) -> set[int]:
        calls = f"SELECT lookup FROM {_PLACED} WHERE sender IS NULL AND {condition}"
        query = f"""SELECT lookup FROM candidates SEMI JOIN batch ON lookup = wanted
            WHERE lead IN ({calls})"""
        return rows.select_numbers(ledger.db, query, lookups)

    # A fork's copy of a call has a folder of its own.
    query = f"""SELECT lookup FROM (SELECT lookup, folder FROM observations)
        SEMI JOIN batch ON lookup = wanted JOIN folders USING (folder)
        WHERE {withheld.in_folders()}"""
    excluded = of_calls(withheld.in_folders()) | rows.select_numbers(ledger.db, query, lookups)
    return Kept(excluded, of_calls(withheld.unplaced()) - excluded)


def count_waiting(ledger: Ledger, unsent: str, withheld: Withheld) -> int:
    """How many calls may leave the machine and meet the SQL condition `unsent`."""
    stays = f"{withheld.of_products()} OR sender IS NULL AND {withheld.by_folder()}"
    query = f"SELECT count(*) FROM {_PLACED} WHERE counted AND NOT ({stays}) AND {unsent}"
    return int(ledger.db.execute(query).fetchall()[0][0])
