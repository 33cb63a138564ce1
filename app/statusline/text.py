"""The status line's figures in words and colours."""

from typing import Any

import click

from buddyledger.app.result_cache.files import Figures
from buddyledger.internal.text import UNKNOWN, amount, count, percent, symbol_of, text

_Values = dict[str, Any]
_UNITS = ("credits", "cost", "tokens")
# The first whose share is not above what is left.
_COLOURS = ((0.25, "green"), (0.1, "yellow"))


def status_line(figures: Figures, session_id: str | None) -> str:
    def named(values: list[Any] | None) -> _Values | None:
        return None if values is None else dict(zip(figures["fields"], values, strict=True))

    session, today = named(figures["sessions"].get(session_id)), named(figures["today"])
    # Today is shown in the session's unit, so that the two can be compared.
    unit = _unit(session, None) or _unit(today, None)
    symbol = symbol_of(figures["currency"])
    parts = [f"session {_spending(session, unit, symbol)}"] if session_id else []
    parts.append(f"today {_spending(today, unit, symbol) if today else 0}")
    if (cached := session if session_id else today) and cached["cache_hit_rate"] is not None:
        parts.append(f"cache {percent(cached['cache_hit_rate'])}")
    return " | ".join(parts + [_limit(limit, symbol) for limit in figures["limits"]])


def _unit(spent: _Values | None, preferred: str | None) -> str | None:
    units = (preferred, *_UNITS) if preferred else _UNITS
    return next((unit for unit in units if spent and spent[unit] is not None), None)


def _spending(spent: _Values | None, preferred: str | None, symbol: str) -> str:
    if not (spent and (unit := _unit(spent, preferred))):
        return UNKNOWN
    return "≥" * bool(spent.get(f"{unit}_missing")) + _quantity(spent[unit], unit, symbol)


def _quantity(value: float, unit: str, symbol: str) -> str:
    if unit == "cost":
        return amount(value, symbol).full
    return f"{amount(value).full} cr" if unit == "credits" else f"{count(value).short} tokens"


def _limit(limit: _Values, symbol: str) -> str:
    left, unit = limit["left"], limit["unit"]
    name = f"{text(limit['name'])} " if limit["name"] else ""
    if left is None:
        return f"{name}? of {_quantity(limit['size'], unit, symbol)} left"
    sign = {"estimated": "~", "at_most": "≥" if left < 0 else "≤"}.get(limit["accuracy"], "")
    colour = next((c for share, c in _COLOURS if left > share * limit["size"]), "red")
    state = "over" if left < 0 else "left"
    return click.style(f"{name}{sign}{_quantity(abs(left), unit, symbol)} {state}", fg=colour)
