"""Made-up observations that collide, and the calls in a form that a ledger can be compared with."""

import random

from hypothesis import strategies as st

from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import Observation
from buddyledger.usage import Counts
from support.samples import START

# Few values, so that ids, counts and times collide: twins, parallel calls and the rules' edges.
TIMES = (0, 1, 500, 1000, 2000, 3000, 3001, 300_000, 7 * DAY_MS, 7 * DAY_MS + 1000, 400 * DAY_MS)
# Source, client, format and kind of id.
WRITERS = (
    *[("transcript", "codebuddy", "transcript", "codebuddy")] * 3,
    *[("trace", "codebuddy", "trace", None)] * 3,
    *[("span", "codebuddy", "span", "codebuddy")] * 2,
    ("ide", "codebuddy", "ide", None),
    ("response", None, "response", "response"),
    ("span", None, "gateway", "response"),
    ("span", None, "app", None),
    ("transcript", "other", "transcript", None),
    ("log", "other", "log", None),
)


def made_up(one, names="abcde", times=TIMES, writers=WRITERS):
    """An observation. `one` chooses among values."""
    source, client, form, id_kind = one(*writers)
    name, turn = one(*names), one("t1", "T-1", "t2", None)
    counts = Counts(one(100, 200), one(10, 10, 20, 1), one(None, 0, 50))
    key, at = key_of(id_kind or (client, form), name), START + one(*times)
    found = Observation(source, key, at, counts, credits=one(None, 0.1, 0.7))
    found.client, found.format, found.id_kind = client, form, id_kind
    found.product = one("codebuddy", "codebuddy", "codebuddy", "workbuddy")
    found.machine, found.session_id = one("m1", "m1", "m1", "m2", None), one("s1", "s1", "s2", None)
    found.model = one(None, "hy3", "hy3", "kimi")
    if source in ("transcript", "span", "log"):
        found.turn_id, found.counts = turn, one(counts, counts, counts, Counts(), Counts(100))
    if source in ("transcript", "ide", "trace"):
        found.file_key, found.line, found.revision = one("f1", "f2"), one(1, 2), one(0, 0, 1)
    if source in ("trace", "span", "log"):
        found.started_at, found.ended_at = at, at + one(0, 1000, 400_000)
        found.forwarded = one(False, True)
        found.status = one("ok", "ok", "error")
    if source == "trace":
        found.family = key_of("trace", name in "ab")
        found.doubt = "unused" if found.product == "workbuddy" else None
    if source == "ide":
        found.turn_id, found.grain = turn or "t1", "turn"
        found.call_key, found.counts = turn_key(found.turn_id), Counts(300, 30, one(None, 60))
    found.time_guessed = found.started_at is None and one(*[False] * 7, True)
    return found.seal()


def distinct(observations):
    """One record is the same whenever it is read."""
    return list({observation.observation_id: observation for observation in observations}.values())


@st.composite
def observations(draw):
    # One draw for all fields, which is many times faster than one each.
    choices = int.from_bytes(draw(st.binary(min_size=13, max_size=13)))

    def one(*values):
        nonlocal choices
        choices, index = divmod(choices, len(values))
        return values[index]

    return made_up(one)


EVIDENCE = st.lists(observations(), min_size=4, max_size=16).map(distinct)


def by_id(calls):
    return sorted(calls, key=lambda call: (call.call_id, call.sender or ""))


def crowd(seed, size):
    """Many records with few counts, close together, so that one more undoes others' pairings."""
    chance = random.Random(seed)
    names = "abcde" if seed % 3 == 0 else [f"n{n}" for n in range(size * 3)]
    times = TIMES if seed % 2 else range(0, 20_000, 50)
    return chance, distinct(made_up(lambda *v: chance.choice(v), names, times) for _ in range(size))


def stored_calls(local):
    return local.rows("""
        SELECT call_id, input_tokens, output_tokens, credits::DOUBLE, sources, "match",
            conflict, counted, paired_keys, session_id, turn_id, user_id, sender
        FROM calls ORDER BY call_id, sender NULLS FIRST
    """)


def as_stored(calls):
    return [
        (
            *(c.call_id, *c.counts.totals, c.credits, c.sources, c.match, c.conflict, c.counted),
            *(c.paired_keys, c.session_id, c.turn_id, c.user_id, c.sender),
        )
        for c in by_id(calls)
    ]
