"""When each user was last heard from, and which stretches of each sidecar's stream are held."""

import threading

import msgspec

from buddyledger.model.continuity import Contact, Gap, Stretch
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, lookup_of
from buddyledger.store.engine import literal, literals
from buddyledger.store.ledger import Ledger

# A contact that changes nothing else is written this seldom.
PRECISION_MS = 60_000
# A sidecar that returns after this long sends everything once more.
_STREAM_KEPT_MS = 400 * DAY_MS
_MOST_STRETCHES = 1000
_Held = list[tuple[int, int]]
# Held around a transaction that writes these tables. DuckDB fails one of two that change a row.
WRITING = threading.Lock()
# A machine's latest stream stands for it: a resend begins a new one.
PUBLISHED = """
    SELECT user_id, epoch_ms(heard_ms) AS heard_at, incomplete IS TRUE AS incomplete,
        coalesce(sidecars, []) AS sidecars
    FROM contacts LEFT JOIN (
        SELECT user_id, bool_or(json_array_length(held) > 1) AS incomplete,
            list(struct_pack(machine, version, products := regexp_extract_all(products, '[^,]+'))
                ORDER BY machine) AS sidecars
        FROM (
            FROM streams QUALIFY number = max(number) OVER (PARTITION BY user_id, machine)
        ) GROUP BY user_id
    ) USING (user_id) ORDER BY user_id
"""


def note(ledger: Ledger, contact: Contact, now_ms: int) -> Gap | None:
    """Record an export's contact, in its transaction. Returns any gap before its stretches."""
    _note_users(ledger, contact.users, now_ms)
    gaps = [
        _note_stretch(ledger, stretch, user, now_ms) for stretch, user in contact.stretches.items()
    ]
    return next(filter(None, gaps), None)


def drop(ledger: Ledger, users: list[str]) -> None:
    """Delete these users' contacts. Their streams stay, unnamed, so that nothing is sent again."""
    ledger.db.execute(f"""
        DELETE FROM contacts WHERE user_id IN ({literals(users)});
        UPDATE streams SET user_id = NULL, machine = NULL WHERE user_id IN ({literals(users)})
    """)


def signature(ledger: Ledger) -> str:
    return key_of(ledger.db.execute(PUBLISHED).fetchall())


def _note_users(ledger: Ledger, users: set[str], now_ms: int) -> None:
    if not users:
        return
    query = f"SELECT user_id FROM contacts WHERE abs({now_ms} - heard_ms) < {PRECISION_MS}"
    recent = ledger.db.execute(f"{query} AND user_id IN ({literals(users)})").fetchall()
    if due := users.difference(user for (user,) in recent):
        values = ", ".join(f"({literal(user)}, {now_ms})" for user in due)
        ledger.db.execute(f"""
            DELETE FROM contacts WHERE user_id IN ({literals(due)});
            INSERT INTO contacts VALUES {values}
        """)


def _note_stretch(ledger: Ledger, stretch: Stretch, user: str | None, now_ms: int) -> Gap | None:
    lookup = lookup_of(stretch.id)  # Not by token, so that a new one makes nothing go again.
    query = (
        f"SELECT held, user_id, heard_ms, version, products FROM streams WHERE lookup = {lookup}"
    )
    found = ledger.db.execute(query).fetchall()
    text, known_user, heard_ms, *known = found[0] if found else ("[[0,0]]", None, 0)
    user, about = user or known_user, [stretch.version, stretch.products]
    before = msgspec.json.decode(text, type=_Held)
    held = _joined([*before, (stretch.after, stretch.through)])
    if not found:
        ledger.db.execute(f"""
            DELETE FROM streams WHERE heard_ms < {now_ms - _STREAM_KEPT_MS};
            INSERT INTO streams (lookup, number)
            SELECT {lookup}, coalesce(max(number), 0) + 1 FROM streams
        """)
    if (held, user, about) != (before, known_user, known) or abs(now_ms - heard_ms) > DAY_MS:
        name, version, products = (
            "NULL" if one is None else literal(one) for one in (user, *about)
        )
        ledger.db.execute(f"""
            UPDATE streams SET held = '{msgspec.json.encode(held).decode()}', heard_ms = {now_ms},
                user_id = {name}, machine = {literal(stretch.machine)}, version = {version},
                products = {products}
            WHERE lookup = {lookup}
        """)
    whole = held[0][1]
    return Gap(stretch.id, whole) if whole < stretch.after else None


def _joined(stretches: _Held) -> _Held:
    """The stretches, merged where they touch. A Collector may deliver them in any order."""
    joined: _Held = []
    for after, through in sorted(stretches):
        if joined and after <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(through, joined[-1][1])
        else:
            joined.append((after, through))
    return joined[:_MOST_STRETCHES]
