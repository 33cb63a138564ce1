"""What `doctor` says about forwarding, and on a hub about its users."""

from collections.abc import Iterator
from datetime import UTC, datetime

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.sidecar.tokens import Token, Tokens
from buddyledger.app.writer.requests import Reply
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import joined
from buddyledger.reports import Connection
from buddyledger.reports.contacts import RECENT_DAYS, SILENT_DAYS, Contact, contacts


def examine_forwarding(reply: Reply, url: str) -> Iterator[Finding]:
    number = reply.waiting_calls or 0
    waiting = ngettext(
        "{n:,} call waits to go to {url}.", "{n:,} calls wait to go to {url}.", number
    ).format(n=number, url=url)
    if reply.sidecar is None:
        remedy = _("Run `buddyledger service install`, or `buddyledger serve`.")
        yield Finding("problem", joined(_("Only a running sidecar forwards."), waiting), remedy)
    elif reply.sidecar.forwarding_to != url:
        remedy = _("Restart it, as `buddyledger service install` does.")
        yield Finding(
            "problem", joined(_("The sidecar started with other settings."), waiting), remedy
        )
    elif reply.sidecar.forwarding_fails:
        remedy = _("Mend the cause above. After a change of forward_token, restart the sidecar.")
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
    live = {token.user for token in senders if not token.revoked}
    revoked = {token.user for token in senders} - live

    def last_contact(row: Contact) -> str:
        when = row.heard_at.replace(tzinfo=UTC).astimezone(settings.preferences().zone)
        return f"{row.user}: {when:%Y-%m-%d %H:%M}" + _(" (revoked)") * (row.user in revoked)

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
