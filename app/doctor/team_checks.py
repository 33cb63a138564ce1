"""What `doctor` says about forwarding, and on a hub about its users."""

from collections.abc import Iterator
from datetime import UTC, datetime

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.sidecar.tokens import Token, Tokens
from buddyledger.app.writer.requests import Reply
from buddyledger.internal.text import counted
from buddyledger.reports import Connection
from buddyledger.reports.contacts import RECENT_DAYS, SILENT_DAYS, Contact, contacts


def examine_forwarding(reply: Reply, url: str) -> Iterator[Finding]:
    number = reply.waiting_calls or 0
    waiting = f"{counted(number, 'call')} {'waits' if number == 1 else 'wait'} to go to {url}."
    if reply.sidecar is None:
        remedy = "Run `buddyledger service install`, or `buddyledger serve`."
        yield Finding("problem", f"Only a running sidecar forwards. {waiting}", remedy)
    elif reply.sidecar.forwarding_to != url:
        remedy = "Restart it, as `buddyledger service install` does."
        yield Finding("problem", f"The sidecar started with other settings. {waiting}", remedy)
    elif reply.sidecar.forwarding_fails:
        remedy = "Mend the cause above. After a change of forward_token, restart the sidecar."
        yield Finding("problem", waiting, remedy)
    else:
        yield Finding("ok", waiting if number else f"No call waits to go to {url}.")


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
        return f"{row.user}: {when:%Y-%m-%d %H:%M}" + " (revoked)" * (row.user in revoked)

    if lines := [last_contact(row) for row in heard if not row.silent]:
        yield Finding("ok", f"Last heard from {counted(len(lines), 'user')}:", details=lines)
    lines = [f"{user}: never" for user in sorted(live - {row.user for row in heard})]
    if lines := lines + [last_contact(row) for row in heard if row.silent]:
        message = f"Not heard from in the last {SILENT_DAYS} days:"
        remedy = "Unless they are away, have them run `buddyledger doctor`."
        yield Finding("note", message, remedy, lines)
    if lines := [row.user for row in heard if row.incomplete]:
        remedy = (
            "A sidecar that reaches this hub directly is sending them again. Behind a Collector, "
            "have the user run `buddyledger service resend`."
        )
        yield Finding("problem", "This hub lacks records that these users sent:", remedy, lines)
    if lines := [
        f"{row.user}: {counted(row.calls_without_counts, 'call')} without counts, "
        f"{row.calls_without_credits:,} without credits"
        for row in heard
        if row.calls_without_counts or row.calls_without_credits
    ]:
        message = f"In the last {RECENT_DAYS} days, these users sent spans that no file completed:"
        remedy = "Have them run a sidecar that forwards here: it reads the counts and credits."
        yield Finding("note", message, remedy, lines)
