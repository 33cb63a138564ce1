"""The API's endpoints. Every figure comes from `reports`."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.pipeline.explain import claims_about
from buddyledger.reports import Connection, calls
from buddyledger.reports.choices import filter_choices
from buddyledger.reports.contacts import is_shared
from buddyledger.reports.context import session_context, steps_of
from buddyledger.reports.coverage import by_source, coverage, uncounted_by_reason
from buddyledger.reports.health import skipped_records
from buddyledger.reports.parts import parts_of
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.sessions import (
    Session,
    largest_session,
    list_sessions,
    whole_sessions,
)
from buddyledger.reports.usage import usage
from buddyledger.reports.why.spending import spending, usual_unit
from buddyledger.web import sorting
from buddyledger.web.bodies import Body, common_fields, in_local_time, starred, summary
from buddyledger.web.overview import findings, last_contacts, overview, users
from buddyledger.web.parameters import Parameters, ambiguous_id

Endpoint = Callable[[Connection, Parameters], Body]

SESSIONS_A_PAGE = 25
CALLS_A_PAGE = 100
_CLAIMS_SHOWN = 20
_FILTERS = ("product", "model", "project", "branch", "purpose", "tier", "user", "machine")


class NotFound(Exception):
    pass


def sessions(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    found = list_sessions(db, selection, sorting.of_sessions(asked, SESSIONS_A_PAGE))
    more = {"largest": largest_session(db), "is_hub": is_shared(db)}
    ids = [row.dimensions["session"] for row in found.rows]
    listed = {"rows": _describe_sessions(db, selection, ids, found.rows), "groups": found.groups}
    paging = _paging(asked, found.groups, SESSIONS_A_PAGE)
    return summary(db, asked, found.total) | listed | more | paging


def list_of_calls(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    total = usage(db, selection).total
    rows = calls.list_calls(db, selection, sorting.of_calls(asked, CALLS_A_PAGE))
    count = calls.count_rows(db, selection)
    steps = steps_of(db, selection.preferences, rows)
    more = {
        "rows": rows,
        "cache_breaks": {call_id: step for call_id, step in steps.items() if step.cause},
        "groups": count,
        "largest": calls.largest_call(db, selection),
        "session": _session(db, selection),
        "is_hub": is_shared(db),
    }
    paging = _paging(asked, count, CALLS_A_PAGE)
    return summary(db, asked, total) | more | paging


def session_chart(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    named = selection.filters.get("session", [])
    if len(named) != 1:
        raise UserError("Name one session, as in ?session=ID.")
    whole = Selection(selection.preferences, filters={"session": named})
    unit = usual_unit(db, whole) if asked.unit == "tokens" else asked.unit
    return common_fields(db, asked) | {
        "rows": session_context(db, selection.preferences, named[0]),
        "unit": unit,
        "tools": spending(db, whole, unit).tools,
    }


def call(db: Connection, asked: Parameters) -> Body:
    if asked.call is None:
        raise UserError("Name a call, as in ?call=ID.")
    everything = Selection(asked.selection.preferences)
    found = calls.call_by_id(db, everything, asked.call)
    if found is None and (alike := calls.find_calls(db, everything, asked.call)):
        if alike[1:]:
            message = f"Several calls have an id that starts with {asked.call!r}. Give more of it."
            raise ambiguous_id("call", asked.call, [c.call_id for c in alike[:2]], message)
        (found,) = alike
    if found is None:
        raise NotFound(f"No call has the id {asked.call!r}.")
    rate = calls.rate_of(db, found)
    claims = claims_about(db, found, asked.circumstances.policy) if found.conflict else []
    return common_fields(db, asked) | {
        "call": found,
        "parts": parts_of(found, rate),
        "step": steps_of(db, everything.preferences, [found]).get(found.call_id),
        "claims": claims[:_CLAIMS_SHOWN],
        "rate_source": rate and rate.source,
    }


def source_coverage(db: Connection, asked: Parameters) -> Body:
    found = coverage(db, asked.selection)
    outside = uncounted_by_reason(db, asked.selection)
    return common_fields(db, asked) | {
        "store_is_empty": not found.rows and not outside and not calls.any_call(db),
        "total": found.total,
        "rows": found.rows,
        "sources": by_source(found.rows),
        "uncounted": outside,
        "skipped_records": skipped_records(db, asked.selection.preferences),
    }


def choices(db: Connection, asked: Parameters) -> Body:
    selection = replace(asked.selection, filters={})
    return {**filter_choices(db, selection, [*_FILTERS, *selection.preferences.attributes])}


BY_NAME: dict[str, Endpoint] = {
    "overview": overview,
    "users": users,
    "contacts": last_contacts,
    "findings": findings,
    "sessions": sessions,
    "calls": list_of_calls,
    "context": session_chart,
    "call": call,
    "coverage": source_coverage,
    "choices": choices,
}
# A pace and a silence change with the clock, although no call does.
AGEING = (overview, last_contacts)


def _session(db: Connection, selection: Selection) -> Body | None:
    """The one session that the filters name, also if none of its calls is selected."""
    named = selection.filters.get("session", [])
    if len(named) != 1 or not named[0]:
        return None
    (row,) = _describe_sessions(db, selection, named, list_sessions(db, selection).rows)
    return row if row["whole"] else None


def _describe_sessions(
    db: Connection, selection: Selection, ids: Sequence[str | None], rows: Sequence[Session]
) -> list[Body]:
    """Each session's selected calls if it has a row, with its short id and the `whole` session."""
    known, preferences = list(filter(None, ids)), selection.preferences
    selected = {r.dimensions["session"]: in_local_time(starred(r), preferences) for r in rows}
    wholes = {
        name: in_local_time(flatten(row), preferences)
        for name, row in whole_sessions(db, selection, known).items()
    }
    short = short_ids(db, known)
    return [
        selected.get(name, {"session": name, "calls": 0})
        | {"whole": wholes.get(name), "short_id": name and short.get(name)}
        for name in ids
    ]


def _paging(asked: Parameters, rows: int, size: int) -> Body:
    return {"page": asked.page, "pages": max(-(-rows // size), 1), "page_size": size}
