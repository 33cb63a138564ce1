"""The figures of `why` on one screen."""

from collections.abc import Mapping, Sequence

import click

from buddyledger.app.cli import why_words
from buddyledger.app.cli.fitting import cut
from buddyledger.app.cli.report_tables import as_amount, currency_symbol
from buddyledger.app.cli.tables import Cell, print_table, say, terminal_width
from buddyledger.app.cli.why_words import share
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import Figure, amount, count, padded, text, width_of
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.why.explanations import Explanation
from buddyledger.reports.why.figures import CostlySession, Portion
from buddyledger.reports.why.rounding import round_to_total

_MOST_TOOLS = 3
_MOST_MODELS = 3
_MOST_RANKED = 2  # Sessions, and as many turns.
_SHORTEST_NAME = 8
_TITLES = {
    "tokens": N_("Tokens"),
    "points": N_("Points"),
    "money": N_("Cost"),
    "credits": N_("Credits"),
}
_AMOUNTS = {
    "tokens": N_("{amount} tokens"),
    "points": N_("{amount} points"),
    "credits": N_("{amount} credits"),
}
_UNKNOWN_AMOUNTS = {
    "tokens": N_("unknown tokens"),
    "points": N_("unknown points"),
    "money": N_("unknown cost"),
    "credits": N_("unknown credits"),
}


class _Rounded(Portion, kw_only=True):
    is_some: bool  # It was more than nothing before it was rounded.


class Screen:
    """`short` has the short ids of the sessions and turns.

    Beside credits, money is called a list price, so that nobody takes it for the bill.
    """

    def __init__(
        self,
        explanation: Explanation,
        preferences: Preferences,
        short: Mapping[str, str],
        *,
        beside_credits: bool,
    ) -> None:
        self._explanation, self._preferences, self._short = explanation, preferences, short
        self._spending = spending = explanation.spending
        self._unit = unit = spending.unit
        self._is_list_price = beside_credits and unit == "money"
        self._measure = [_("List price") if self._is_list_price else _(_TITLES[unit]), _("Share")]
        small = unit == "money" and (spending.amount or 0) < 1
        self._digits = 0 if unit in ("tokens", "points") else 4 if small else 2
        self._parts = self._rounded(spending.parts, Portion(amount=spending.amount, share=1))
        shown = dict(zip((row.part for row in spending.parts), self._parts, strict=True))
        nothing = Portion(amount=None if spending.amount is None else 0, share=0)
        self._results = shown.get("tool_results", nothing)

    def whole(self) -> str:
        """The total in words, with the bill for credits that have a price."""
        found, preferences = self._spending, self._preferences
        if found.amount is None:
            return _(_UNKNOWN_AMOUNTS[self._unit])
        words = self._in_words(found.amount)
        if self._is_list_price:
            return _("{amount} at list prices").format(amount=words)
        if self._unit == "credits" and found.total.credits_cost is not None:
            bill = as_amount(found.total, "bill", preferences).full
            words = _("{credits} (a bill of {bill})").format(credits=words, bill=bill)
        is_bound = self._unit == "credits" and self._explanation.footnotes.credits.unreported_calls
        return _("at least {amount}").format(amount=words) if is_bound else words

    def total(self) -> str:
        """The total with its calls and sessions, as the end of a sentence."""
        sessions = self._spending.session_count
        words = (
            _("{amount} in {calls} and {sessions:,} sessions.")
            if sessions > 1
            else _("{amount} in {calls}.")
        )
        calls = why_words.calls(self._spending.total.calls)
        return words.format(amount=self.whole(), calls=calls, sessions=sessions)

    def print_all(self, limit: int | None) -> None:
        for finding in self._explanation.findings:
            say(why_words.sentence(finding, self._in_words, self._short), "* ")
        if cheaper := self._explanation.cheaper_model:
            say(why_words.saving(cheaper, self._in_words), "* ")
        self._print_parts()
        self._print_breaks()
        self._print_costliest(limit or _MOST_RANKED)
        self.print_models(limit or _MOST_MODELS)

    def print_tools(self, limit: int | None) -> None:
        tools = self._spending.tools
        if not tools:
            say(_("No call of a main agent names a tool. Only the clients' own files do."))
            return
        rows: list[list[Cell]] = [
            [text(row.tool), count(row.uses), count(row.added_tokens), *cells]
            for row, cells in zip(tools, self._shares_of_results(tools), strict=True)
        ]
        sums = count(sum(row.uses for row in tools)), count(sum(row.added_tokens for row in tools))
        click.echo()
        print_table(
            [_("Tool"), _("Uses"), _("Added tokens"), *self._measure],
            rows[:limit],
            total=[_("Tool results"), *sums, *self._cells(self._results, estimated=True)],
        )
        note = _(
            "~ marks an estimate: what the main agents paid for a tool's results, when they were "
            "new and each time they were carried."
        )
        say(note, dim=True)

    def print_ranking(self, kind: str) -> None:
        rows, number = self._ranking(kind)
        self._ranking_table(
            _("Turn") if kind == "turn" else _("Session"), [self._ranked(row) for row in rows]
        )
        if number > len(rows):
            words = _("The costliest {shown:,} of {all:,}. See --limit.")
            say(words.format(shown=len(rows), all=number), dim=True)
        elif not rows:
            say(_("No call names its turn.") if kind == "turn" else _("No call names its session."))

    def _print_parts(self) -> None:
        rows: list[list[Cell]] = []
        for part, shown in zip(self._spending.parts, self._parts, strict=True):
            cells = self._cells(shown, estimated=part.estimated)
            rows.append([_(why_words.PARTS[part.part]), *cells])
            if part.part == "tool_results":
                rows += self._largest_tools()
        self._table([_("Where it went"), *self._measure], rows)

    def _largest_tools(self) -> list[list[Cell]]:
        tools = [row for row in self._spending.tools if row.amount]
        named = tools if len(tools) <= _MOST_TOOLS + 1 else tools[:_MOST_TOOLS]
        labels = [
            (
                ngettext("{tool}, {n:,} use", "{tool}, {n:,} uses", row.uses)
                if row.uses
                else _("{tool}, used earlier")
            ).format(tool=text(row.tool), n=row.uses)
            for row in named
        ]
        portions: list[Portion] = [*named]
        if rest := tools[len(named) :]:
            labels.append(_("{n:,} other tools").format(n=len(rest)))
            total, part = sum(r.amount or 0 for r in rest), sum(r.share or 0 for r in rest)
            portions.append(Portion(amount=total, share=part))
        figures = self._shares_of_results(portions)
        return [[f"  {label}", *cells] for label, cells in zip(labels, figures, strict=True)]

    def _shares_of_results(self, tools: Sequence[Portion]) -> list[list[Cell]]:
        return [self._cells(row, estimated=True) for row in self._rounded(tools, self._results)]

    def _print_breaks(self) -> None:
        rows = [
            [
                _(why_words.CAUSES[row.cause]),
                count(row.breaks),
                count(row.resent_tokens),
                *self._cells(row, estimated=True),
            ]
            for row in self._spending.cache_breaks
        ]
        header = [_("Of that, cache breaks"), _("Calls"), _("Tokens resent")]
        self._table([*header, *self._measure], rows)

    def _print_costliest(self, limit: int) -> None:
        rows = []
        words = {"session": _("session"), "turn": _("turn")}
        width = max(map(width_of, words.values()))
        for kind, word in words.items():
            for row in self._ranking(kind)[0][:limit]:
                name, *rest = self._ranked(row)
                rows.append([f"{padded(word, width)} {name}", *rest])
        self._ranking_table(_("Costliest"), rows)

    def _ranking_table(self, title: str, rows: list[list[Cell]]) -> None:
        """The projects' names give way, so that a row stays on one line."""
        header = [title, _("Start"), _("Project"), _("Calls"), *self._measure]
        widths = [
            max(width_of(cell if isinstance(cell, str) else cell.full) for cell in column)
            for column in zip(header, *rows, strict=True)
        ]
        room = max(terminal_width() - sum(widths) + widths[2] - len(widths), _SHORTEST_NAME)
        fitted = [[*row[:2], cut(str(row[2]), room), *row[3:]] for row in rows]
        self._table(header, fitted, names=3)

    def _ranking(self, kind: str) -> tuple[Sequence[CostlySession], int]:
        """The costliest sessions or turns, and how many there are in all."""
        found = self._spending
        if kind == "turn":
            return found.turns, found.turn_count
        return found.sessions, found.session_count

    def _ranked(self, row: CostlySession) -> list[Cell]:
        name, start = text(self._short[row.id]), row.local_time[:16]
        return [name, start, text(row.project), count(row.calls), *self._cells(row)]

    def print_models(self, limit: int | None) -> None:
        models = self._spending.models
        has_credits = any(row.credits is not None for row in models)
        rates = [_("Credits/M tokens"), _("Credits/call")] * has_credits
        rows = [
            [
                text(row.model),
                count(row.calls),
                *[amount(row.credits_per_million_tokens), amount(row.credits_per_call)]
                * has_credits,
                *self._cells(row),
            ]
            for row in models[:limit]
        ]
        self._table([_("Model"), _("Calls"), *rates, *self._measure], rows)
        if more := len(models) - len(rows):
            words = ngettext(
                "And {n:,} more model. See --limit.", "And {n:,} more models. See --limit.", more
            )
            say(words.format(n=more), dim=True)

    def _table(self, header: list[str], rows: Sequence[Sequence[Cell]], names: int = 1) -> None:
        if rows:
            click.echo()
            print_table(header, rows, names=names, ruled=False)

    def _rounded(self, rows: Sequence[Portion], whole: Portion) -> Sequence[Portion]:
        """Rounds the rows so that they add up to the whole also as they are printed."""
        if whole.amount is None:
            return rows
        amounts = round_to_total([row.amount or 0 for row in rows], whole.amount, self._digits)
        shares = round_to_total([row.share or 0 for row in rows], whole.share or 0, 2)
        return [
            _Rounded(amount=value, share=part, is_some=bool(row.amount))
            for row, value, part in zip(rows, amounts, shares, strict=True)
        ]

    def _cells(self, row: Portion, *, estimated: bool = False) -> list[Cell]:
        value = row.amount
        if value is None:
            return [count(None), share(None)]
        is_some = bool(value) or (isinstance(row, _Rounded) and row.is_some)
        part = "<1%" if is_some and not row.share else share(row.share)
        if is_some and not round(value, self._digits):
            return ["<" + self._figure(10**-self._digits).full, part]
        figure, mark = self._figure(value), "~" if estimated else ""
        return [figure._replace(full=mark + figure.full, short=mark + figure.short), part]

    def _figure(self, value: float) -> Figure:
        if not self._digits:
            return count(value)
        symbol = currency_symbol(self._preferences) if self._unit == "money" else ""
        full = f"{symbol}{value:,.{self._digits}f}"
        return Figure(full, amount(value, symbol).short if value >= 1000 else full, is_amount=True)

    def _in_words(self, value: float) -> str:
        figure = self._figure(value).full
        return figure if self._unit == "money" else _(_AMOUNTS[self._unit]).format(amount=figure)
