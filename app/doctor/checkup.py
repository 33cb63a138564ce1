"""What `doctor` looks at. Whatever is not in order comes with its remedy."""

import json
import os
import shlex
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from buddyledger.app.config.loading import secrets_in_file
from buddyledger.app.config.settings import HARMLESS_CODES, PRODUCTS, Settings
from buddyledger.app.doctor.client_checks import examine_clients
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.doctor.sidecar_checks import examine_sidecar
from buddyledger.app.doctor.team_checks import examine_forwarding, examine_outgoing, examine_users
from buddyledger.app.misses import describe_budget_misses
from buddyledger.app.plugins.loading import all_clients, load
from buddyledger.app.sidecar import forwarding
from buddyledger.app.writer import access, requests, retention
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.files import printable
from buddyledger.internal.i18n import N_, _, from_english, ngettext
from buddyledger.internal.text import joined, listed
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
_REPORT = N_("If the client wrote it so, report its version and this message as an issue.")
_REMEDIES = {
    "unreadable": N_("Give this user the right to read it. The next scan tries again."),
    "not_listed": N_("Point the root at the client's own folder, not at one above it."),
    "bad_json": N_("If an editor saved the file, save it again as UTF-8. A torn line is lost."),
    "bad_file": N_("Import a complete copy. What was read already will not count twice."),
    "too_large": N_("Split the file, or make the sender use smaller batches."),
    "unfinished": N_("Nothing to do: a record counts once it is finished."),
    "interleaved": N_("Save each stream in a file of its own, and import those."),
    "bad_database": N_(
        "If the client can open it, report its version and this message as an issue."
    ),
    "bad_observation": N_("Report this message to the plugin's author."),
    CLIENT_FAULT: N_(
        "Report this message to the author of that reader. The file is tried again at every scan."
    ),
    BAD_DETAIL: N_("Nothing to do: these calls count, without the detail that is named."),
}


def examine(settings: Settings, show: Callable[[Progress], None]) -> list[Finding]:
    has_file = os.path.exists(settings.config)
    where = (
        _("Settings: {path}")
        if has_file
        else _("Settings: {path} (no such file: the defaults apply)")
    )
    findings = [Finding("ok", where.format(path=settings.config))]
    findings += [*_exposed_secrets(settings), *_plugins(), *_roots(settings)]
    route = None
    try:
        route = forwarding.route_of(settings)
    except UserError as error:
        findings.append(
            Finding("problem", from_english(str(error)), _("Mend it, or no sidecar will start."))
        )
    try:
        with access.Writer(settings, wait_seconds=30, notices=False) as writer:
            reply = writer.ask(requests.Scan(settings.roots()), show)
            findings += [*examine_sidecar(settings, reply), *_retention(settings, reply)]
            if route:
                reply = writer.ask(requests.CountWaiting(route, settings.withheld))
                findings += examine_forwarding(reply, route.url, settings)
        findings += read_local(
            settings,
            lambda db: [
                *examine_clients(db, settings),
                *_data(db, settings),
                *examine_budgets(db, settings),
                *examine_outgoing(db, settings),
                *examine_users(db, settings),
            ],
        )
    except UserError as error:
        remedy = _("Free disk space, make the folder writable, or do as the message says.")
        findings.append(Finding("problem", from_english(str(error)), remedy))
    return findings


def _exposed_secrets(settings: Settings) -> Iterator[Finding]:
    if os.name == "nt":  # Modes say nothing there about who may read.
        return

    def has_mode(path: str, bits: int) -> bool:
        return os.path.isfile(path) and bool(os.stat(path).st_mode & bits)

    config, key = settings.config, settings.tls_key
    if has_mode(config, stat.S_IRGRP | stat.S_IROTH) and (held := secrets_in_file(Path(config))):
        secrets = ", ".join(held)
        message = _("Other users can read {config}, which holds {secrets}.").format(
            config=config, secrets=secrets
        )
        remedy = _("Run `chmod 600 {config}`, and replace what they may have read.").format(
            config=shlex.quote(config)
        )
        yield Finding("problem", message, remedy)
    # A key is often shared with a group on purpose.
    if key and has_mode(key, stat.S_IROTH):
        remedy = _("Run `chmod o-rwx {key}`, and replace the key if it may be known.").format(
            key=shlex.quote(key)
        )
        yield Finding(
            "problem", _("Every user can read the private key {key}.").format(key=key), remedy
        )


def _retention(settings: Settings, reply: requests.Reply) -> Iterator[Finding]:
    """An unconfirmed retention, unless a running sidecar names the same among its troubles."""
    days = settings.retention_days
    is_reported = reply.sidecar and reply.sidecar.retention_days == days
    if days and days != reply.confirmed_days and not is_reported:
        yield Finding("problem", retention.not_in_force(settings), _("Or remove the setting."))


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
        found = [
            ngettext("{n:,} {noun}", "{n:,} {noun}s", n).format(n=n, noun=_(noun))
            for (own, noun), n in files.items()
            if own == root
        ]
        if any(place.root == root for place in places):
            yield from _unread(root, kinds[root.kind])
        if found:
            message = _("{kind}: {files} in {path}")
            yield Finding(
                "ok", message.format(kind=root.kind, files=_(", ").join(found), path=root.path)
            )
        elif root.chosen:
            message = _("{kind}: {path} does not exist.")
            if os.path.isdir(root.path):
                message = _("{kind}: {path} holds none of its files.")
            remedy = _("Set {kind}_roots to {holds}, or remove the entry.").format(
                kind=root.kind, holds=_(kinds[root.kind].holds)
            )
            yield Finding("problem", message.format(kind=root.kind, path=root.path), remedy)
    used = {root.product for root, _noun in files}
    yield from _absent([root for root in roots if not root.chosen], used)
    for setting in ("disabled_sources", "disabled_products"):
        if off := getattr(settings, setting):
            remedy = _("To count them, take them out of {setting}.").format(setting=setting)
            yield Finding("note", _("Switched off: {names}.").format(names=", ".join(off)), remedy)


def _absent(usual: list[Root], used: set[str]) -> Iterator[Finding]:
    """Most people have few of the products, so a folder each is shown only if none was found."""
    first: dict[str, str] = {}
    for root in usual:
        if root.product not in used:
            first.setdefault(PRODUCTS[root.product].title, root.path)
    if first:
        absent = _("No files of {products}.").format(products=listed(first, "or"))
        if used:
            yield Finding("ok", absent)
        else:
            yield Finding(
                "ok", joined(absent, _("The main folders are:")), details=list(first.values())
            )


def _unread(root: Root, kind: RootKind) -> Iterator[Finding]:
    try:
        unread = list(kind.survey(root.path)) if kind.survey else []
    except UserError as error:
        yield Finding(
            "problem", from_english(str(error)), _("Report this message to the plugin's author.")
        )
        return
    if unread:
        yield Finding(
            "problem" if any(folder.holds_usage for folder in unread) else "note",
            ngettext(
                "{kind}: could not read {n:,} folder in an unknown layout:",
                "{kind}: could not read {n:,} folders in an unknown layout:",
                len(unread),
            ).format(kind=root.kind, n=len(unread)),
            _("If usage is missing, report the client's version and the names of the files there."),
            [printable(folder.path) for folder in unread[:_MAX_EXAMPLES]],
        )


def _data(db: Connection, settings: Settings) -> Iterator[Finding]:
    everything = Selection(settings.preferences())
    if calls := usage(db, everything).total.calls:
        held = ngettext(
            "The store in {folder} holds {n:,} call.",
            "The store in {folder} holds {n:,} calls.",
            calls,
        )
        yield Finding("ok", held.format(folder=settings.folder, n=calls))
    else:
        products = listed(everything.preferences.product_titles.values(), "or") or _(
            "a coding agent"
        )
        remedy = _(
            "Use {products}. For files elsewhere, `buddyledger scan --help` lists the "
            "roots settings. On a hub, set `forward` on each developer's machine."
        ).format(products=products)
        yield Finding(
            "problem",
            _("The store in {folder} holds no call.").format(folder=settings.folder),
            remedy,
        )
    for declared in filter(None, (client.countless_spans for client in all_clients())):
        spans = health.countless_spans(db, declared.kind)
        if spans.lost:
            yield Finding(
                "problem",
                joined(
                    ngettext(
                        "{n:,} recent span arrived without counts.",
                        "{n:,} recent spans arrived without counts.",
                        spans.without_counts,
                    ).format(n=spans.without_counts),
                    _("For {lost:,} of them no file had the counts either.").format(
                        lost=spans.lost
                    ),
                ),
                _(declared.remedy),
            )
    yield from map(_diagnostics, health.diagnostics_by_cause(db))
    if models := [row for row in footnotes(db, everything).unpriced_models if row.model]:
        lines = [line for row in models for line in _price_lines(row)]
        remedy = _("Add these lines to {config}, with the USD for a million tokens.").format(
            config=settings.config
        )
        lack = ngettext("No price for {n:,} model.", "No price for {n:,} models.", len(models))
        yield Finding("note", lack.format(n=len(models)), remedy, lines)


def _price_lines(row: UnpricedModel) -> Iterator[str]:
    yield "[[prices]]"
    for key, name in (("model", row.model), ("tier", row.tier), ("region", row.region)):
        if name:
            yield f"{key} = {json.dumps(name, ensure_ascii=False)}"
    yield from (f"{part} = ..." for part in ("input", "cache_read", "output", *(row.parts or ())))
    if row.web_searches:
        yield "web_search = ...  # for 1,000 searches"


def examine_budgets(db: Connection, settings: Settings) -> Iterator[Finding]:
    """Budgets' names that match no call. Only a note, as a correct name may be unused so far."""
    states = budget_states(db, Selection(settings.preferences()), datetime.now(UTC))
    for sentence in describe_budget_misses(states):
        remedy = _("That name counts no call. If it is misspelt, correct it in {config}.").format(
            config=settings.config
        )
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
        ngettext(
            "{n:,} diagnostic of the kind {code}, such as:",
            "{n:,} diagnostics of the kind {code}, such as:",
            cause.count,
        ).format(n=cause.count, code=cause.code),
        _(remedies.get(cause.code, _REPORT)),
        examples,
    )
