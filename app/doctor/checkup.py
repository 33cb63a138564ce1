"""What `doctor` looks at. Whatever is not in order comes with its remedy."""

import json
import os
import shlex
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from buddyledger.app.config.settings import (
    HARMLESS_CODES,
    PRODUCTS,
    Settings,
    secrets_in_file,
)
from buddyledger.app.doctor.client_checks import examine_clients
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.doctor.sidecar_checks import examine_sidecar
from buddyledger.app.doctor.team_checks import examine_forwarding, examine_users
from buddyledger.app.misses import describe_budget_misses
from buddyledger.app.plugins.loading import all_clients, load
from buddyledger.app.sidecar import forwarding
from buddyledger.app.writer import access, requests, retention
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.files import printable
from buddyledger.internal.i18n import N_, _, from_english
from buddyledger.internal.text import counted, listed
from buddyledger.localsources.discovery import discover
from buddyledger.model.errors import BAD_DETAIL, CLIENT_FAULT, UserError
from buddyledger.pipeline.progress import Progress
from buddyledger.reports import Connection, health
from buddyledger.reports.budgets.states import budget_states
from buddyledger.reports.footnotes import UnpricedModel, footnotes
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from buddyledger.sdk.client import Root, RootKind

_MAX_EXAMPLES = 5
_REPORT = "If the client wrote it so, report its version and this message as an issue."
_REMEDIES = {
    "unreadable": "Give this user the right to read it. The next scan tries again.",
    "not_listed": "Point the root at the client's own folder, not at one above it.",
    "bad_json": "If an editor saved the file, save it again as UTF-8. A torn line is lost.",
    "bad_file": "Import a complete copy. What was read already will not count twice.",
    "too_large": "Split the file, or make the sender use smaller batches.",
    "unfinished": "Nothing to do: a record counts once it is finished.",
    "interleaved": "Save each stream in a file of its own, and import those.",
    "bad_database": N_(
        "If the client can open it, report its version and this message as an issue."
    ),
    "bad_observation": N_("Report this message to the plugin's author."),
    CLIENT_FAULT: N_(
        "Report this message to the author of that reader. The file is tried again at every scan."
    ),
    BAD_DETAIL: "Nothing to do: these calls count, without the detail that is named.",
}


def examine(settings: Settings, show: Callable[[Progress], None]) -> list[Finding]:
    present = "" if os.path.exists(settings.config) else " (no such file: the defaults apply)"
    findings = [Finding("ok", f"Settings: {settings.config}{present}")]
    findings += [*_exposed_secrets(settings), *_plugins(), *_roots(settings)]
    route = None
    try:
        route = forwarding.route_of(settings)
    except UserError as error:
        findings.append(Finding("problem", str(error), "Mend it, or no sidecar will start."))
    try:
        with access.Writer(settings, wait_seconds=30, notices=False) as writer:
            reply = writer.ask(requests.Scan(settings.roots()), show)
            findings += [*examine_sidecar(settings, reply), *_retention(settings, reply)]
            if route:
                reply = writer.ask(requests.CountWaiting(route, settings.withheld_products))
                findings += examine_forwarding(reply, route.url)
        findings += read_local(
            settings,
            lambda db: [
                *examine_clients(db, settings),
                *_data(db, settings),
                *_budgets(db, settings),
                *examine_users(db, settings),
            ],
        )
    except UserError as error:
        remedy = "Free disk space, make the folder writable, or do as the message says."
        findings.append(Finding("problem", str(error), remedy))
    return findings


def _exposed_secrets(settings: Settings) -> Iterator[Finding]:
    if os.name == "nt":  # Modes say nothing there about who may read.
        return

    def has_mode(path: str, bits: int) -> bool:
        return os.path.isfile(path) and bool(os.stat(path).st_mode & bits)

    config, key = settings.config, settings.tls_key
    if has_mode(config, stat.S_IRGRP | stat.S_IROTH) and (held := secrets_in_file(Path(config))):
        message = f"Other users can read {config}, which holds {', '.join(held)}."
        remedy = f"Run `chmod 600 {shlex.quote(config)}`, and replace what they may have read."
        yield Finding("problem", message, remedy)
    # A key is often shared with a group on purpose.
    if key and has_mode(key, stat.S_IROTH):
        remedy = f"Run `chmod o-rwx {shlex.quote(key)}`, and replace the key if it may be known."
        yield Finding("problem", f"Every user can read the private key {key}.", remedy)


def _retention(settings: Settings, reply: requests.Reply) -> Iterator[Finding]:
    """A running sidecar reports its own setting among its troubles."""
    days = settings.retention_days
    is_reported = reply.sidecar and reply.sidecar.retention_days == days
    if days and days != reply.confirmed_days and not is_reported:
        yield Finding("problem", retention.not_in_force(settings), "Or remove the setting.")


def _plugins() -> Iterator[Finding]:
    plugins, failures = load()
    for client, package, _sources in plugins:
        message = _("The plugin {name} is loaded from {package}.")
        yield Finding("ok", message.format(name=client.name, package=package))
    for failure in failures:
        yield Finding("problem", from_english(failure), _("Upgrade that package, or uninstall it."))


def _roots(settings: Settings) -> Iterator[Finding]:
    roots = settings.roots()
    places = settings.places(roots)
    kinds = {kind.name: kind for client in all_clients() for kind in client.roots}
    files = Counter((f.root, f.format.noun) for f in discover(places).files)
    for root in roots:
        found = [counted(n, noun) for (r, noun), n in files.items() if r == root]
        if any(place.root == root for place in places):
            yield from _unread(root, kinds[root.kind])
        if found:
            yield Finding("ok", f"{root.kind}: {', '.join(found)} in {root.path}")
        elif root.chosen:
            state = "holds none of its files" if os.path.isdir(root.path) else "does not exist"
            remedy = f"Set {root.kind}_roots to {kinds[root.kind].holds}, or remove the entry."
            yield Finding("problem", f"{root.kind}: {root.path} {state}.", remedy)
    used = {root.product for root, _noun in files}
    yield from _absent([root for root in roots if not root.chosen], used)
    for setting in ("disabled_sources", "disabled_products"):
        if off := getattr(settings, setting):
            remedy = f"To count them, take them out of {setting}."
            yield Finding("note", f"Switched off: {', '.join(off)}.", remedy)
    withheld = [name for name in settings.withheld_products if name in used]
    if settings.forward and withheld:
        yield Finding(
            "ok", f"Not forwarded, as forward_products lacks them: {', '.join(withheld)}."
        )


def _absent(usual: list[Root], used: set[str]) -> Iterator[Finding]:
    """Most people have few of the products, so a folder each is shown only if none was found."""
    first: dict[str, str] = {}
    for root in usual:
        if root.product not in used:
            first.setdefault(PRODUCTS[root.product].title, root.path)
    if first:
        absent = f"No files of {listed(first, 'or')}."
        if used:
            yield Finding("ok", absent)
        else:
            yield Finding("ok", f"{absent} The main folders are:", details=list(first.values()))


def _unread(root: Root, kind: RootKind) -> Iterator[Finding]:
    try:
        unread = list(kind.survey(root.path)) if kind.survey else []
    except UserError as error:
        yield Finding("problem", str(error), _("Report this message to the plugin's author."))
        return
    if unread:
        yield Finding(
            "problem" if any(folder.holds_usage for folder in unread) else "note",
            f"{root.kind}: could not read {counted(len(unread), 'folder')} in an unknown layout:",
            "If usage is missing, report the client's version and the names of the files there.",
            [printable(folder.path) for folder in unread[:_MAX_EXAMPLES]],
        )


def _data(db: Connection, settings: Settings) -> Iterator[Finding]:
    everything = Selection(settings.preferences())
    if calls := usage(db, everything).total.calls:
        yield Finding("ok", f"The store in {settings.folder} holds {counted(calls, 'call')}.")
    else:
        products = listed(everything.preferences.product_titles.values(), "or") or "a coding agent"
        remedy = (
            f"Use {products}. For files elsewhere, `buddyledger scan --help` lists the roots "
            "settings. On a hub, set `forward` on each developer's machine."
        )
        yield Finding("problem", f"The store in {settings.folder} holds no call.", remedy)
    for declared in filter(None, (client.countless_spans for client in all_clients())):
        spans = health.countless_spans(db, declared.kind)
        if spans.lost:
            yield Finding(
                "problem",
                f"{counted(spans.without_counts, 'recent span')} arrived without counts. "
                f"For {spans.lost:,} of them no file had the counts either.",
                declared.remedy,
            )
    yield from map(_diagnostics, health.diagnostics_by_cause(db))
    if models := [row for row in footnotes(db, everything).unpriced_models if row.model]:
        lines = [line for row in models for line in _price_lines(row)]
        remedy = f"Add these lines to {settings.config}, with the USD for a million tokens."
        yield Finding("note", f"No price for {counted(len(models), 'model')}.", remedy, lines)


def _price_lines(row: UnpricedModel) -> Iterator[str]:
    yield "[[prices]]"
    for key, name in (("model", row.model), ("tier", row.tier), ("region", row.region)):
        if name:
            yield f"{key} = {json.dumps(name, ensure_ascii=False)}"
    yield from (f"{part} = ..." for part in ("input", "cache_read", "output", *(row.parts or ())))
    if row.web_searches:
        yield "web_search = ...  # for 1,000 searches"


def _budgets(db: Connection, settings: Settings) -> Iterator[Finding]:
    """Only a note, because a name that is spelt right may not have been used yet."""
    states = budget_states(db, Selection(settings.preferences()), datetime.now(UTC))
    for sentence in describe_budget_misses(states):
        remedy = f"That name counts no call. If it is misspelt, correct it in {settings.config}."
        yield Finding("note", sentence, remedy)


def _diagnostics(cause: health.Diagnostics) -> Finding:
    # A record in a file that is gone can no longer be mended.
    paths = filter(None, cause.paths)
    mendable = cause.code not in HARMLESS_CODES and any(map(os.path.lexists, paths))
    examples = [
        ":".join(str(part) for part in (e.path, e.line) if part) + f": {e.message}"
        for e in cause.examples
    ]
    remedies = _REMEDIES | {code: r for c in all_clients() for code, r in c.remedies.items()}
    return Finding(
        "problem" if mendable else "note",
        f"{counted(cause.count, 'diagnostic')} of the kind {cause.code}, such as:",
        _(remedies.get(cause.code, _REPORT)),
        examples,
    )
