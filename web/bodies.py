"""What the responses of several endpoints have in common."""

from datetime import datetime

from buddyledger.reports import Connection, calls, caveats
from buddyledger.reports.footnotes import footnotes
from buddyledger.reports.omissions import omissions
from buddyledger.reports.payment import payment
from buddyledger.reports.query.periods import on_the_clock
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.snapshot import only_user_of
from buddyledger.reports.usage import Usage
from buddyledger.web.parameters import Parameters, days_of

Body = dict[str, object]  # A response's JSON, which may hold reports' structs.


def common_fields(db: Connection, asked: Parameters) -> Body:
    """What the page needs to write any figure, and to say who reads it."""
    preferences = asked.selection.preferences
    first, last = days_of(asked)
    return {
        "today": asked.today,
        "first_day": first,
        "last_day": last,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "credits_currency": preferences.credits_currency,
        "currency_rate": preferences.currency_rate,
        "credit_price": preferences.credit_price,
        "ignored": asked.ignored,
        "settings_are_broken": asked.circumstances.settings_are_broken,
        "product_titles": preferences.product_titles,
        "reader": asked.circumstances.reader,
        "is_limited": only_user_of(db) is not None,
    }


def summary(db: Connection, asked: Parameters, total: Usage, skipped: int = 0) -> Body:
    """The headline figures, and the notes below a view."""
    notes = footnotes(db, asked.selection)
    return common_fields(db, asked) | {
        "store_is_empty": not total.calls and not calls.any_call(db),
        "total": starred(total),
        "credits": notes.credits,
        "payment": payment(notes, asked.selection.preferences),
        "unpriced_models": notes.unpriced_models,
        "caveats": caveats.for_page(total, notes, asked.selection.preferences, skipped),
    }


def starred(row: Usage) -> Body:
    return flatten(row) | {"omissions": omissions(row)}


def in_local_time(row: Body, preferences: Preferences) -> Body:
    """The row with its times, which are in UTC, as the user's clock shows them."""
    return row | {
        name: f"{on_the_clock(moment, preferences.zone):%Y-%m-%d %H:%M:%S}"
        for name, moment in row.items()
        if isinstance(moment, datetime)
    }
