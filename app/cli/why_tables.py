"""The figures of `why` on one screen."""

from collections.abc import Mapping, Sequence

import click

from buddyledger.app.cli import why_words
from buddyledger.app.cli.report_tables import currency_symbol
from buddyledger.app.cli.tables import Cell, print_table, say
from buddyledger.app.cli.why_words import share
from buddyledger.internal.text import Figure, amount, count, counted, text
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.why.figures import CostlySession, Portion, Spending
from buddyledger.reports.why.findings import find
from buddyledger.reports.why.rounding import round_to_total

_MOST_TOOLS = 3
_MOST_MODELS = 3
_MOST_RANKED = 2  # Sessions, and as many turns.


class _Rounded(Portion, kw_only=True):
    is_some: bool  # It was more than nothing before it was rounded.


class Screen:
    """`short` has the short ids of the sessions and turns."""

    def __init__(
        self, spending: Spending, preferences: Preferences, short: Mapping[str, str]
    ) -> None:
        self._spending, self._preferences, self._short = spending, preferences, short
        self._unit = unit = spending.unit
        self._measure = ["Cost" if unit == "money" else unit.capitalize(), "Share"]
        small = unit == "money" and (spending.amount or 0) < 1
        self._digits = 0 if unit in ("tokens", "points") else 4 if small else 2
        self._parts = self._rounded(spending.parts, Portion(amount=spending.amount, share=1))
        shown = dict(zip((row.part for row in spending.parts), self._parts, strict=True))
        nothing = Portion(amount=None if spending.amount is None else 0, share=0)
        self._results = shown.get("tool_results", nothing)

    def print_heading(self, period: str, *, at_least: bool) -> None:
        found = self._spending
        whole = f"unknown {self._measure[0].lower()}"
        if found.amount is not None:
            whole = ("at least " if at_least else "") + self._in_words(found.amount)
        calls, sessions = counted(found.total.calls, "call"), found.session_count
        within = f" and {counted(sessions, 'session')}" if sessions > 1 else ""
        say(f"{period}: {whole} in {calls}{within}.")

    def print_all(self, limit: int | None) -> None:
        for finding in find(self._spending):
            say(why_words.sentence(finding, self._in_words, self._short), "* ")
        self._print_parts()
        self._print_breaks()
        self._print_costliest(limit or _MOST_RANKED)
        self.print_models(limit or _MOST_MODELS)

    def print_tools(self, limit: int | None) -> None:
        tools = self._spending.tools
        if not tools:
            say("No call of a main agent names a tool. Only the clients' own files do.")
            return
        rows: list[list[Cell]] = [
            [text(row.tool), count(row.uses), count(row.added_tokens), *cells]
            for row, cells in zip(tools, self._shares_of_results(tools), strict=True)
        ]
        sums = count(sum(row.uses for row in tools)), count(sum(row.added_tokens for row in tools))
        click.echo()
        print_table(
            ["Tool", "Uses", "Added tokens", *self._measure],
            rows[:limit],
            total=["Tool results", *sums, *self._cells(self._results, estimated=True)],
        )
        say(
            "~ marks an estimate: what the main agents paid for a tool's results, when they were "
            "new and each time they were carried.",
            dim=True,
        )

    def print_ranking(self, kind: str) -> None:
        rows, number = self._ranking(kind)
        header = [kind.capitalize(), "Start", "Project", "Calls", *self._measure]
        self._table(header, [self._ranked(row) for row in rows], names=3)
        if number > len(rows):
            say(f"The costliest {len(rows):,} of {number:,}. See --limit.", dim=True)
        elif not rows:
            say(f"No call names its {kind}.")

    def _print_parts(self) -> None:
        rows: list[list[Cell]] = []
        for part, shown in zip(self._spending.parts, self._parts, strict=True):
            cells = self._cells(shown, estimated=part.estimated)
            rows.append([why_words.PARTS[part.part], *cells])
            if part.part == "tool_results":
                rows += self._largest_tools()
        self._table(["Where it went", *self._measure], rows)

    def _largest_tools(self) -> list[list[Cell]]:
        tools = [row for row in self._spending.tools if row.amount]
        named = tools if len(tools) <= _MOST_TOOLS + 1 else tools[:_MOST_TOOLS]
        labels = [
            f"{text(row.tool)}, {counted(row.uses, 'use') if row.uses else 'used earlier'}"
            for row in named
        ]
        portions: list[Portion] = [*named]
        if rest := tools[len(named) :]:
            labels.append(counted(len(rest), "other tool"))
            total, part = sum(r.amount or 0 for r in rest), sum(r.share or 0 for r in rest)
            portions.append(Portion(amount=total, share=part))
        figures = self._shares_of_results(portions)
        return [[f"  {label}", *cells] for label, cells in zip(labels, figures, strict=True)]

    def _shares_of_results(self, tools: Sequence[Portion]) -> list[list[Cell]]:
        return [self._cells(row, estimated=True) for row in self._rounded(tools, self._results)]

    def _print_breaks(self) -> None:
        rows = [
            [
                why_words.CAUSES[row.cause],
                count(row.breaks),
                count(row.resent_tokens),
                *self._cells(row, estimated=True),
            ]
            for row in self._spending.cache_breaks
        ]
        self._table(["Of that, cache breaks", "Calls", "Tokens resent", *self._measure], rows)

    def _print_costliest(self, limit: int) -> None:
        rows = []
        for kind in ("session", "turn"):
            for row in self._ranking(kind)[0][:limit]:
                name, *rest = self._ranked(row)
                rows.append([f"{kind:<7} {name}", *rest])
        self._table(["Costliest", "Start", "Project", "Calls", *self._measure], rows, names=3)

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
        rates = ["Credits/M tokens", "Credits/call"] * has_credits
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
        self._table(["Model", "Calls", *rates, *self._measure], rows)
        if more := len(models) - len(rows):
            say(f"And {counted(more, 'more model')}. See --limit.", dim=True)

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
        return [Figure(mark + figure.full, mark + figure.short), part]

    def _figure(self, value: float) -> Figure:
        if not self._digits:
            return count(value)
        symbol = currency_symbol(self._preferences) if self._unit == "money" else ""
        full = f"{symbol}{value:,.{self._digits}f}"
        return Figure(full, amount(value, symbol).short if value >= 1000 else full)

    def _in_words(self, value: float) -> str:
        figure = self._figure(value).full
        return figure if self._unit == "money" else f"{figure} {self._unit}"
