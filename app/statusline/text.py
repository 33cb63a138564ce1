"""The status line's figures in words and colours."""

import time

import click

from buddyledger.app.statusline.given import Given, HandedWindow
from buddyledger.app.window_words import colour_of, duration, used_share, window_name
from buddyledger.internal.i18n import _
from buddyledger.internal.text import UNKNOWN, amount, count, percent, symbol_of, text
from buddyledger.reports.status_figures import EVERY_PRODUCT, Limit, Spent, StatusFigures


def status_line(figures: StatusFigures, given: Given, product: str | None) -> str:
    """`product` is the client that runs it, if that is known."""
    own = figures["products"].get(product or EVERY_PRODUCT, figures["products"][EVERY_PRODUCT])
    # After JSON these are plain lists.
    saved = figures["sessions"].get(given.session_id or ""), own["today"]
    session, today = (Spent(*values) if values else None for values in saved)
    # Today is shown in the session's unit, so that the two can be compared.
    unit = next(iter(_known(session) or _known(today)), None)
    symbol = symbol_of(figures["currency"])
    parts = [_("session {spent}").format(spent=_spending(session, unit, symbol))]
    parts = parts if given.session_id else []
    parts.append(_("today {spent}").format(spent=_spending(today, unit, symbol) if today else 0))
    parts += handed_parts(given)
    if (cached := session if given.session_id else today) and cached.cache_hit_rate is not None:
        parts.append(_("cache {share}").format(share=percent(cached.cache_hit_rate)))
    return " | ".join(parts + [_limit(limit, symbol) for limit in own["limits"]])


def handed_parts(given: Given) -> list[str]:
    """What the client itself has said: its windows that have not ended, and its context's share."""
    now = time.time()
    parts = [_window(w, now) for w in given.windows if w.resets_at is None or w.resets_at > now]
    if given.context_percent is not None:
        share = given.context_percent / 100
        words, colour = _("context {share}").format(share=percent(share)), colour_of(share)
        parts.append(words if colour == "green" else click.style(words, fg=colour))
    return parts


def _window(window: HandedWindow, now: float) -> str:
    share = window.used_percent / 100
    words = f"{window_name(window.name, window.minutes)} {used_share(share)}"
    if (colour := colour_of(share)) != "green" and window.resets_at:
        left = duration(max((window.resets_at - now) / 60, 1))
        words = _("{window} (resets in {duration})").format(window=words, duration=left)
    return click.style(words, fg=colour)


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
    if unit == "credits":
        return _("{credits} cr").format(credits=amount(value).full)
    return _("{tokens} tokens").format(tokens=count(value).short)


def _limit(limit: Limit, symbol: str) -> str:
    left, unit = limit["left"], limit["unit"]
    name = f"{text(limit['name'])} " if limit["name"] else ""
    if left is None:
        return name + _("? of {limit} left").format(limit=_quantity(limit["size"], unit, symbol))
    sign = {"estimated": "~", "at_most": "≥" if left < 0 else "≤"}.get(limit["accuracy"], "")
    colour = colour_of(round(1 - left / limit["size"], 9))
    state = _("{amount} over") if left < 0 else _("{amount} left")
    words = name + state.format(amount=sign + _quantity(abs(left), unit, symbol))
    if unmatched := limit["unmatched"]:
        words = _("{limit} (no match: {names})").format(
            limit=words, names=text(", ".join(unmatched))
        )
        colour = "red" if colour == "red" else "yellow"
    return click.style(words, fg=colour)
