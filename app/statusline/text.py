"""The status line's figures in words and colours."""

import click

from buddyledger.internal.text import UNKNOWN, amount, count, percent, symbol_of, text
from buddyledger.reports.status_figures import Limit, Spent, StatusFigures

# A limit has the first colour whose share of it is still left, and otherwise red.
_COLOURS = ((0.25, "green"), (0.1, "yellow"))


def status_line(figures: StatusFigures, session_id: str | None) -> str:
    # After JSON these are plain lists.
    saved = figures["sessions"].get(session_id or ""), figures["today"]
    session, today = (Spent(*values) if values else None for values in saved)
    # Today is shown in the session's unit, so that the two can be compared.
    unit = next(iter(_known(session) or _known(today)), None)
    symbol = symbol_of(figures["currency"])
    parts = [f"session {_spending(session, unit, symbol)}"] if session_id else []
    parts.append(f"today {_spending(today, unit, symbol) if today else 0}")
    if (cached := session if session_id else today) and cached.cache_hit_rate is not None:
        parts.append(f"cache {percent(cached.cache_hit_rate)}")
    return " | ".join(parts + [_limit(limit, symbol) for limit in figures["limits"]])


def _known(spent: Spent | None) -> dict[str, tuple[float, bool]]:
    """For each unit that has a figure, best first: the figure, and whether calls are missing."""
    if spent is None:
        return {}
    units = (
        ("credits", spent.credits, spent.credits_missing),
        ("cost", spent.cost, spent.cost_missing),
        ("tokens", spent.tokens, spent.tokens_missing),
    )
    return {unit: (value, missing) for unit, value, missing in units if value is not None}


def _spending(spent: Spent | None, preferred: str | None, symbol: str) -> str:
    if not (known := _known(spent)):
        return UNKNOWN
    unit = preferred if preferred in known else next(iter(known))
    value, missing = known[unit]
    return "≥" * missing + _quantity(value, unit, symbol)


def _quantity(value: float, unit: str, symbol: str) -> str:
    if unit == "cost":
        return amount(value, symbol).full
    return f"{amount(value).full} cr" if unit == "credits" else f"{count(value).short} tokens"


def _limit(limit: Limit, symbol: str) -> str:
    left, unit = limit["left"], limit["unit"]
    name = f"{text(limit['name'])} " if limit["name"] else ""
    if left is None:
        return f"{name}? of {_quantity(limit['size'], unit, symbol)} left"
    sign = {"estimated": "~", "at_most": "≥" if left < 0 else "≤"}.get(limit["accuracy"], "")
    colour = next((c for share, c in _COLOURS if left > share * limit["size"]), "red")
    state = "over" if left < 0 else "left"
    if unmatched := limit["unmatched"]:
        state += f" (no match: {text(', '.join(unmatched))})"
        colour = "red" if colour == "red" else "yellow"
    return click.style(f"{name}{sign}{_quantity(abs(left), unit, symbol)} {state}", fg=colour)
