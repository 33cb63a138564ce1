"""Sentences on what a sidecar forwards, for its own user and for the hub's."""

from collections import Counter

from buddyledger.app.config.settings import PRODUCTS, Settings
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import listed, text
from buddyledger.reports import Connection
from buddyledger.reports.contacts import Sidecar
from buddyledger.reports.query.measures import CALLS

_NAMES_SHOWN = 12


def describe_outgoing(db: Connection, settings: Settings) -> list[str]:
    """What leaves this machine under these settings, with the stored calls as the measure."""
    withheld = settings.withheld
    groups = db.execute(f"""
        SELECT CASE WHEN {withheld.of_products()} THEN 'product'
                WHEN {withheld.in_folders()} THEN 'folder'
                WHEN {withheld.unplaced()} THEN 'unplaced' ELSE 'sent' END,
            product, split_part(project, '/', -1), {CALLS.sql}
        FROM calls GROUP BY ALL ORDER BY 4 DESC, 2, 3
    """).fetchall()
    calls: Counter[str] = Counter()
    for fate, _product, _project, number in groups:
        calls[fate] += number
    history = ngettext(
        "All calls of {products}, from the first: {n:,} so far.",
        "All calls of {products}, from the first: {n:,} so far.",
        calls["sent"],
    )
    products = _titles([*settings.forwarded_products, *(g[1] for g in groups if g[0] == "sent")])
    lines = [
        history.format(products=products, n=calls["sent"]),
        _("Their counts, times, ids, models and projects' names. No prompt, reply or path."),
    ]
    if projects := list(dict.fromkeys(text(g[2]) for g in groups if g[0] == "sent" and g[2])):
        shown = ", ".join(projects[:_NAMES_SHOWN] + ["…"] * (len(projects) > _NAMES_SHOWN))
        message = _("Projects: {names}. forward_exclude keeps a folder's calls here.")
        lines.append(message.format(names=shown))
    if settings.forward_branches:
        lines.append(_("The names of Git branches."))
    kept = {
        "product": _("Not forwarded, as forward_products lacks them: {products} ({n:,})."),
        "folder": _("Not forwarded, as forward_exclude names their folders: {n:,}."),
        "unplaced": _("Not forwarded, as their folder is unknown and may be excluded: {n:,}."),
    }
    others = _titles([group[1] for group in groups if group[0] == "product"] or [""])
    return lines + [kept[why].format(n=calls[why], products=others) for why in kept if calls[why]]


def describe_sidecar(sidecar: Sidecar) -> str:
    if sidecar.version is None:
        return _("a sidecar of 0.2.0 or older")
    return _("sidecar {version}, which forwards {products}").format(
        version=sidecar.version, products=_titles(sidecar.products or [_("no coding agent")])
    )


def _titles(products: list[str]) -> str:
    titles = (PRODUCTS[name].title if name in PRODUCTS else text(name) for name in products)
    return listed(dict.fromkeys(titles), "and")
