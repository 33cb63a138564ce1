"""What the figures should stay within, as the table in docs/performance.md."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from replays import RUNS


class Limit(NamedTuple):
    figure: str  # Its benchmark's name, and its own.
    wording: str
    bound: float
    is_floor: bool = False

    def holds(self, value: float) -> bool:
        return value >= self.bound if self.is_floor else value <= self.bound


def _ratio(figure: str, bound: float) -> list[Limit]:
    return [Limit(f"{figure}_ratio", "{:.2f} x", bound)]


def _first_report(state: str) -> list[Limit]:
    memory = Limit(f"codebuddy buddyledger_{state}_megabytes", "{:.0f} MB", 400)
    return [*_ratio(f"codebuddy {state}", 3), memory]


def _exports(signal: str) -> list[Limit]:
    return [
        Limit(f"exports {signal}_exports_a_second", "{:,.0f} a second", 1000, is_floor=True),
        Limit(f"exports {signal}_p99_ms", "p99 {:.0f} ms", 100),
    ]


TARGETS = {
    "First report, a CodeBuddy home of 1.3 GB, against tokscale": _first_report("first"),
    "The same after an unrelated `forget`": _first_report("after_forget"),
    "The same after one new call, with a sidecar": _ratio("codebuddy with_sidecar", 0.5),
    "The same without a sidecar": _ratio("codebuddy one_more", 1),
    "The same with nothing new, over 10,000 files": _ratio("codebuddy again", 0.4),
    "First report, its 1 GB of transcripts alone": _ratio("transcripts first", 1.5),
    "First report, 1 GB of Claude Code, against the faster peer": _ratio("claude first", 1.5),
    **{f"The same of `{name}`": _ratio(f"others {name}", 1.5) for name in RUNS},
    "`import` of 500 small files, against the same in one": _ratio("import many", 2),
    "`--calls` of 300,000 calls, as JSON and as CSV": [
        Limit(f"calls {form}_megabytes", "{:.0f} MB", 300) for form in ("json", "csv")
    ],
    "`backup` and `rebuild` at 10 million calls, against release 0.2.0": [
        *_ratio("upkeep backup", 1 / 4),
        *_ratio("upkeep rebuild", 1 / 3),
    ],
    "10 GB against 1 GB": [
        Limit("size 10_gb_to_1_gb", "{:.1f} x", 10),
        Limit("size 10_gb_megabytes", "{:.0f} MB", 400),
    ],
    "Durable exports of 21 KB, spans": _exports("traces"),
    "Durable exports of 21 KB, logs": _exports("logs"),
    "A 30-day report at 10 million calls": [Limit("large report_30_days_seconds", "{:.2f} s", 0.6)],
    "`why` for a day at 10 million calls": [Limit("large why_a_day_seconds", "{:.2f} s", 1)],
    "Idle, with 10,000 files of five clients": [
        Limit("idle first_percent_of_a_core", "{:.2f}% of a core", 1),
        Limit("idle first_megabytes", "{:.0f} MB", 150),
    ],
}


def table(figures: Mapping[str, float]) -> Iterator[str]:
    """The rows whose figures were measured."""
    known = {
        work: limits
        for work, limits in TARGETS.items()
        if all(limit.figure in figures for limit in limits)
    }
    if known:
        yield "| Work | Target | Measured | Met |\n|---|---|---|---|"
    for work, limits in known.items():
        target = ", ".join(limit.wording.format(limit.bound) for limit in limits)
        measured = ", ".join(limit.wording.format(figures[limit.figure]) for limit in limits)
        is_met = all(limit.holds(figures[limit.figure]) for limit in limits)
        yield f"| {work} | {target} | {measured} | {'yes' if is_met else 'no'} |"
