"""The caveats of `why`, in one short paragraph."""

from collections.abc import Sequence

from buddyledger.app.cli.report_notes import NO_CURRENCY_RATE
from buddyledger.internal.text import amount, counted
from buddyledger.reports import caveats

_SENTENCES: dict[type[caveats.Caveat], str] = {
    caveats.ListPrice: "Cost is at list prices, and is no bill.",
    caveats.NoCurrencyRate: NO_CURRENCY_RATE,
}


def sentences(found: Sequence[caveats.Caveat]) -> list[str]:
    whole = [_SENTENCES[type(caveat)] for caveat in found if type(caveat) in _SENTENCES]
    missing = [_missing(caveat) for caveat in found if type(caveat) not in _SENTENCES]
    return whole + ([f"Not in the total: {'; '.join(missing)}."] if missing else [])


def _missing(caveat: caveats.Caveat) -> str:
    match caveat:
        case caveats.WithoutCounts(calls):
            return f"{counted(calls, 'call')} without counts"
        case caveats.PartialCalls(calls):
            return f"the unreported part of {counted(calls, 'call')}"
        case caveats.WithoutPrice(calls):
            return f"{counted(calls, 'call')} without a price (see `buddyledger doctor`)"
        case caveats.WithoutCredits(calls, estimated=estimated, estimated_calls=some):
            which = "" if some == calls else f" for {some:,} of them"
            estimate = "" if estimated is None else f" (~{amount(estimated).full}{which})"
            return f"{counted(calls, 'call')} that reported no credits{estimate}"
        case caveats.NotBilledInCredits(calls):
            return f"{counted(calls, 'call')} not billed in credits (see --unit money)"
        case caveats.UncountedRecords(groups):
            records = sum(group.records for group in groups)
            return f"{counted(records, 'record')} not known to be billed"
    raise AssertionError(f"`why` has no words for {caveat}.")
