"""What `doctor` says about forwarding, and on a hub about its users."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.forwarding_words import describe_outgoing, describe_sidecar
from buddyledger.app.sidecar.forwarding import fixed_at_start
from buddyledger.app.sidecar.tokens import Token, Tokens
from buddyledger.app.writer.requests import Reply
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import joined
from buddyledger.reports import Connection
from buddyledger.reports.contacts import RECENT_DAYS, SILENT_DAYS, Contact, contacts

_EXPIRY_NOTICE_DAYS = 14


def examine_outgoing(db: Connection, settings: Settings) -> Iterator[Finding]:
    if settings.forward:
        yield Finding("ok", _("What leaves this machine:"), details=describe_outgoing(db, settings))


def examine_forwarding(reply: Reply, url: str, settings: Settings) -> Iterator[Finding]:
    number = reply.waiting_calls or 0
    waiting = ngettext(
        "{n:,} call waits to go to {url}.", "{n:,} calls wait to go to {url}.", number
    ).format(n=number, url=url)
    if reply.sidecar is None:
        remedy = _("Run `buddyledger service install`, or `buddyledger serve`.")
        yield Finding("problem", joined(_("Only a running sidecar forwards."), waiting), remedy)
    elif changed := dict(fixed_at_start(settings).items() - reply.sidecar.forwarding.items()):
        remedy = _("Restart it, as `buddyledger service install` does.")
        message = _("The sidecar started with other settings: {names}.")
        named = message.format(names=", ".join(sorted(changed)))
        yield Finding("problem", joined(named, waiting), remedy)
    elif reply.sidecar.forwarding_fails:
        remedy = _(
            "Mend the cause above. A private authority needs forward_ca. After a change of that "
            "or of forward_token, restart the sidecar."
        )
        yield Finding("problem", waiting, remedy)
    else:
        yield Finding(
            "ok", waiting if number else _("No call waits to go to {url}.").format(url=url)
        )


def examine_users(db: Connection, settings: Settings) -> Iterator[Finding]:
    heard = contacts(db, settings.preferences(), datetime.now(UTC))
    yield from findings_about(heard, Tokens(settings.folder).all(), settings)


def findings_about(
    heard: list[Contact], tokens: list[Token], settings: Settings
) -> Iterator[Finding]:
    senders = [token for token in tokens if token.action == "send"]
    live = {token.user for token in senders if token.is_valid}
    revoked = {token.user for token in senders} - live

    def last_contact(row: Contact) -> str:
        when = row.heard_at.replace(tzinfo=UTC).astimezone(settings.preferences().zone)
        line = f"{row.user}: {when:%Y-%m-%d %H:%M}" + _(" (revoked)") * (row.user in revoked)
        return "; ".join([line, *map(describe_sidecar, row.sidecars)])

    soon = f"{datetime.now(UTC) + timedelta(_EXPIRY_NOTICE_DAYS):%Y-%m-%d}"
    ending = (t for t in tokens if t.is_valid and t.expires and t.expires < soon)
    if lines := [f"{token.user} ({token.id}): {token.expires}" for token in ending]:
        remedy = _("Make new ones with `buddyledger token create`.")
        yield Finding("note", _("These tokens expire soon:"), remedy, lines)

    if lines := [last_contact(row) for row in heard if not row.silent]:
        yield Finding(
            "ok",
            ngettext(
                "Last heard from {n:,} user:", "Last heard from {n:,} users:", len(lines)
            ).format(n=len(lines)),
            details=lines,
        )
    lines = [
        _("{user}: never").format(user=user) for user in sorted(live - {row.user for row in heard})
    ]
    if lines := lines + [last_contact(row) for row in heard if row.silent]:
        message = _("Not heard from in the last {silent_days} days:").format(
            silent_days=SILENT_DAYS
        )
        remedy = _("Unless they are away, have them run `buddyledger doctor`.")
        yield Finding("note", message, remedy, lines)
    if lines := [row.user for row in heard if row.incomplete]:
        remedy = _(
            "A sidecar that reaches this hub directly is sending them again. Behind a "
            "Collector, have the user run `buddyledger service resend`."
        )
        yield Finding("problem", _("This hub lacks records that these users sent:"), remedy, lines)
    if lines := [
        ngettext(
            "{user}: {n:,} call without counts, {calls_without_credits:,} without credits",
            "{user}: {n:,} calls without counts, {calls_without_credits:,} without credits",
            row.calls_without_counts,
        ).format(
            user=row.user,
            n=row.calls_without_counts,
            calls_without_credits=row.calls_without_credits,
        )
        for row in heard
        if row.calls_without_counts or row.calls_without_credits
    ]:
        message = _(
            "In the last {recent_days} days, these users sent spans that no file completed:"
        ).format(recent_days=RECENT_DAYS)
        remedy = _("Have them run a sidecar that forwards here: it reads the counts and credits.")
        yield Finding("note", message, remedy, lines)
