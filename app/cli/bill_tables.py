"""A bill beside the ledger, as tables and sentences."""

from decimal import Decimal

import click

from buddyledger.app.cli.fitting import print_fitted
from buddyledger.app.cli.tables import Cell, heading, print_table, say
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import amount, count, joined, symbol_of, text
from buddyledger.reports.bill.causes import Cause, Kind
from buddyledger.reports.bill.comparison import Amounts, Comparison, largest_first
from buddyledger.reports.query.selection import Preferences

_KINDS: dict[Kind, str] = {
    "agree": N_("Agree"),
    "differ": N_("Differ"),
    "only_on_bill": N_("Only on the bill"),
    "only_here": N_("Only here"),
}
# A few words for a table, and what they mean.
_CAUSES: dict[Cause, tuple[str, str]] = {
    "unreported_credits": (
        N_("credits unreported"),
        N_("Calls here reported no credits. They do with telemetry: see `buddyledger setup`."),
    ),
    "missing_calls": (
        N_("calls missing"),
        N_("Some of the turn's calls, or a media tool, left no record here."),
    ),
    "listed_apart": (
        N_("listed apart"),
        N_("A subagent or a compaction has its own row on the bill, and its parent's turn here."),
    ),
    "rounding": (N_("rounding"), N_("Each side rounds its credits to two decimals.")),
    "billed_less": (
        N_("billed less"),
        N_("The vendor charged less than the client reported, as for a failed call."),
    ),
    "other_id": (
        N_("another id"),
        N_("The other side has the same credits at that time under another id. They cancel out."),
    ),
    "media": (
        N_("media tool"),
        N_("Images, video or audio, whose credits were not recorded here."),
    ),
    "before_records": (
        N_("before the records"),
        N_("The records here begin later. The client may have deleted its older files."),
    ),
    "background": (
        N_("background call"),
        N_(
            "Billed while you worked here, as titles, summaries and compactions are. Telemetry "
            "records them: see `buddyledger setup`."
        ),
    ),
    "elsewhere": (
        N_("used elsewhere"),
        N_("The bill covers the whole account: other machines, and calls that were deleted here."),
    ),
    "bill_lags": (
        N_("not billed yet"),
        N_("The bill lags by minutes or hours. Download it again later."),
    ),
    "other_account": (
        N_("another account"),
        N_("Made under another login, or by a product with a bill of its own."),
    ),
}
_SHORT_ID = 13  # The ids start with a time, so fewer characters tell little.


def print_comparison(found: Comparison, preferences: Preferences, limit: int) -> None:
    say(_summary(found, preferences))
    click.echo()
    if found.matched_by == "id":
        _print_kinds(found)
        _print_causes(found)
        _print_turns(found, limit)
    else:
        _print_days(found)
    if calls := found.calls_without_credits:
        note = ngettext(
            "{n:,} call on these days reported no credits here.",
            "{n:,} calls on these days reported no credits here.",
            calls,
        )
        say(note.format(n=calls), dim=True)
    if rows := found.repeated_rows:
        note = ngettext(
            "{n:,} row is in more than one file, and counts once.",
            "{n:,} rows are in more than one file, and count once.",
            rows,
        )
        say(note.format(n=rows), dim=True)


def _summary(found: Comparison, preferences: Preferences) -> str:
    total, price = found.total, preferences.credit_price
    both = _(
        "From {first} to {last}, Beijing time, the bill has {bill} credits, and {here} are "
        "recorded here."
    ).format(
        first=found.first_day,
        last=found.last_day,
        bill=_credits(total.bill_credits),
        here=_credits(total.ledger_credits),
    )
    if not (size := round(abs(total.difference), 2)):
        return both
    shown = _credits(size)
    if price:
        shown += f" ({amount(float(size) * price, symbol_of(preferences.credits_currency)).full})"
    gap = _("The bill has {n} more.") if total.difference > 0 else _("The bill has {n} less.")
    return joined(both, gap.format(n=shown))


def _credits(value: Decimal | None) -> str:
    return amount(None if value is None else float(value)).full


def _signed(difference: Decimal) -> str:
    return f"{difference:+,.2f}" if round(difference, 2) else "0.00"


def _titles() -> list[str]:
    return [_("On the bill"), _("Here"), _("Difference")]


def _cells(row: Amounts) -> list[Cell]:
    return [_credits(row.bill_credits), _credits(row.ledger_credits), _signed(row.difference)]


def _print_kinds(found: Comparison) -> None:
    rows = [[_(_KINDS[row.kind]), count(row.turns), *_cells(row)] for row in found.kinds]
    total = [_("Total"), count(len(found.turns)), *_cells(found.total)]
    print_table(["", _("Turns"), *_titles()], rows, total=total)


def _print_causes(found: Comparison) -> None:
    if found.causes:
        click.secho("\n" + _("Likely causes"), bold=True)
    for row in found.causes:
        short, meaning = map(_, _CAUSES[row.cause]) if row.cause else ("", "")
        opening = ngettext(
            "{difference} in {n:,} turn, {cause} ({kind}):",
            "{difference} in {n:,} turns, {cause} ({kind}):",
            row.turns,
        ).format(
            difference=_signed(row.difference),
            n=row.turns,
            cause=short,
            kind=_(_KINDS[row.kind]).lower(),
        )
        say(joined(opening, meaning), "* ")


def _print_turns(found: Comparison, limit: int) -> None:
    differing = [(t, t.cause) for t in sorted(found.turns, key=largest_first) if t.cause]
    if not differing:
        return
    shown = differing[:limit]
    click.echo("\n" + heading(_("Largest differences"), len(shown), len(differing)))
    rows = [
        [
            turn.time[5:16],
            text(turn.turn_id and turn.turn_id[:_SHORT_ID]),
            text(turn.model),
            _(_CAUSES[cause][0]),
            *_cells(turn),
        ]
        for turn, cause in shown
    ]
    titles = [_("Time"), _("Turn"), _("Model"), _("Likely cause"), *_titles()]
    spare = [[_("Turn")], [_("Difference")]]
    print_fitted([titles, *rows], names=4, has_total=False, spare=spare, elastic=[_("Model")])


def _print_days(found: Comparison) -> None:
    say(_("No id on the bill matches a turn here, so the two are compared by day and model."))
    click.echo()
    rows = [[str(row.day), text(row.model), *_cells(row)] for row in found.days]
    total = [_("Total"), "", *_cells(found.total)]
    print_table([_("Day"), _("Model"), *_titles()], rows, names=2, total=total)
    say(
        _(
            "The bill covers the whole account, with its other machines, media tools and "
            "background calls. It lags by minutes or hours."
        ),
        dim=True,
    )
