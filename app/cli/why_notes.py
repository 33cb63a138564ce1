"""The caveats of `why`, in one short paragraph."""

from collections.abc import Sequence

from buddyledger.app.cli.report_notes import NO_CURRENCY_RATE
from buddyledger.app.cli.why_words import calls
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import amount
from buddyledger.reports import caveats

_SENTENCES: dict[type[caveats.Caveat], str] = {
    caveats.ListPrice: N_("Cost is at list prices, and is no bill."),
    caveats.NoCurrencyRate: NO_CURRENCY_RATE,
}


def sentences(found: Sequence[caveats.Caveat]) -> list[str]:
    whole = [_(_SENTENCES[type(caveat)]) for caveat in found if type(caveat) in _SENTENCES]
    if missing := [_missing(caveat) for caveat in found if type(caveat) not in _SENTENCES]:
        whole.append(_("Not in the total: {what}.").format(what=_("; ").join(missing)))
    return whole


def _missing(caveat: caveats.Caveat) -> str:
    match caveat:
        case caveats.WithoutCounts(number):
            return _("{calls} without counts").format(calls=calls(number))
        case caveats.PartialCalls(number):
            return _("the unreported part of {calls}").format(calls=calls(number))
        case caveats.WithoutPrice(number):
            words = _("{calls} without a price (see `buddyledger doctor`)")
            return words.format(calls=calls(number))
        case caveats.WithoutCredits(number, estimated=estimated, estimated_calls=some):
            if estimated is None:
                words = _("{calls} that reported no credits")
            elif some == number:
                words = _("{calls} that reported no credits (~{credits})")
            else:
                words = _("{calls} that reported no credits (~{credits} for {some:,} of them)")
            return words.format(calls=calls(number), credits=amount(estimated).full, some=some)
        case caveats.NotBilledInCredits(number):
            words = _("{calls} not billed in credits (see --unit money)")
            return words.format(calls=calls(number))
        case caveats.UncountedRecords(groups):
            records = sum(group.records for group in groups)
            return ngettext(
                "{n:,} record not known to be billed",
                "{n:,} records not known to be billed",
                records,
            ).format(n=records)
    raise AssertionError(f"`why` has no words for {caveat}.")
