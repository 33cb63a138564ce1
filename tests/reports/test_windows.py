"""Subscriptions' windows, from a client's files or its status line to the report."""

import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from buddyledger.app.statusline.given import Given, HandedWindow, keep_windows
from buddyledger.model.records import Batch
from buddyledger.model.windows import WindowReading
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.windows import subscription_windows
from buddyledger.store import layout
from buddyledger.store.published.reader import open_published
from buddyledger.store.tables import forget_queue
from buddyledger.web import metrics
from support import recordings
from support.prometheus import series, summed

NOW = datetime.now(UTC).replace(microsecond=0)
PREFERENCES = Preferences(product_titles={"codex": "Codex", "claude-code": "Claude Code"})
WEEK = 10_080
# Version 7 UUIDs, in order of time.
PARENT, TURN_1, FORK, TURN_2 = (f"01a2cb93-{n}000-7000-8000-000000000000" for n in range(1, 5))


def at(minutes):
    return NOW + timedelta(minutes=minutes)


def reading(used, ago, resets_in, minutes=300, subscription="~/.codex"):
    resets_ms, read_ms = (int(at(m).timestamp() * 1000) for m in (resets_in, -ago))
    return WindowReading(None, minutes, float(used), resets_ms, read_ms, "codex", subscription)


def windows(local, *readings, now=NOW, reader=None, preferences=PREFERENCES):
    local.pipeline.take(Batch(windows=list(readings)))
    local.pipeline.publish()
    with open_published(local.settings.published, only_user=reader) as db:
        return subscription_windows(db, preferences, now)


# Each history has the percent used, the minutes since, and the minutes until the reset.
PACES = {
    "a rush": ([(10, 120, 120), (20, 60, 120), (60, 0, 120)], "runs_out", 0.4, 60),
    "an early rush": ([(70, 120, 120), (70, 60, 120), (75, 0, 120)], "lasts", 0.05, None),
    "one reading": ([(90, 0, 120)], "runs_out", 0.3, 20),
    "the first call of a window": ([(2, 0, 299)], "lasts", 0.08, None),
    "the window before is no guide": ([(95, 40, -30), (10, 0, 270)], "lasts", 0.2, None),
    "nor is another account": ([(95, 60, 30), (30, 0, 120)], "lasts", 0.1, None),
    "a larger plan": ([(80, 60, 120), (20, 0, 120)], "lasts", 0, None),
    "an old reading": ([(96, 61, 30)], "idle", None, None),
    "the limit": ([(100, 90, 30)], "reached", None, None),
    "an ended window": ([(100, 90, 0)], "reset", None, None),
}


def test_the_recent_pace_tells_whether_the_limit_comes_before_the_reset(local):
    readings = [reading(*one, subscription=name) for name, (h, *_) in PACES.items() for one in h]
    found = {window.subscription: window for window in windows(local, *reversed(readings))}
    for name, (history, state, pace, runs_out_in) in PACES.items():
        window, (used, ago, _) = found[name], history[-1]
        assert (window.state, window.share_per_hour) == (state, pace), name
        assert window.share == (None if state == "reset" else used / 100)
        assert window.read_at == at(-ago).replace(tzinfo=None)
        if runs_out_in:
            expected = at(runs_out_in).replace(tzinfo=None)
            assert abs(window.runs_out_at - expected) <= timedelta(seconds=1)


def test_only_what_the_plan_still_has_is_shown_and_only_recent_readings_are_kept(local):
    old = [reading(50, 4000, -3900), reading(5, 4000, 900, WEEK)]
    new, from_a_wrong_clock = reading(9, 5, 900, WEEK), reading(1, -9000, 9900, WEEK)
    found = windows(local, *old, new, new, from_a_wrong_clock)
    assert [(w.minutes, w.share) for w in found] == [(WEEK, 0.09)]
    assert local.rows("SELECT used_percent FROM subscription_windows ORDER BY 1") == [(9,), (50,)]
    assert windows(local, reader="ana") == windows(local, preferences=Preferences()) == []


def test_the_real_codex_states_two_windows_which_go_with_its_calls(local, tmp_path):
    run = next(r for r in recordings.unpack(tmp_path / "runs", "codex") if r.name == "subscription")
    shutil.copytree(run / "home", local.home)
    lines = [
        json.loads(x) for p in local.home.rglob("rollout-*") for x in p.read_text().splitlines()
    ]
    last = [line for line in lines if line["payload"].get("rate_limits")][-1]
    stated, then = last["payload"]["rate_limits"], datetime.fromisoformat(last["timestamp"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", then.timestamp)
        local.scan()
    found = [
        (w.minutes, w.share * 100, w.resets_at.replace(tzinfo=UTC).timestamp())
        for w in windows(local, now=then)
    ]
    assert found == [
        (w["window_minutes"], w["used_percent"], w["resets_at"])
        for w in (stated["primary"], stated["secondary"])
    ]
    forget_queue.enqueue_all(local.ledger, local.settings.policy)
    local.pipeline.catch_up()
    assert windows(local) == []


def event(ago, primary, **more):
    limits = {"primary": {"window_minutes": 300, "resets_at": at(60).timestamp()} | primary}
    payload = {"type": "token_count", "info": None, "rate_limits": limits | more}
    return {"timestamp": at(-ago).isoformat(), "type": "event_msg", "payload": payload}


def rollout(local, thread, *lines, **meta):
    path = local.home / ".codex" / "sessions" / f"rollout-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    first = {"type": "session_meta", "payload": {"id": thread, **meta}}
    path.write_text("".join(json.dumps(line) + "\n" for line in (first, *lines)))


def test_a_copied_repeated_or_broken_reading_is_not_the_latest(local):
    turn = {"type": "turn_context", "payload": {"turn_id": TURN_1}}
    broken = [{"used_percent": "9"}, {"used_percent": 9, "resets_at": 5}, {"used_percent": -1}]
    old_style = {"used_percent": 7, "resets_at": None, "resets_in_seconds": 3600}
    rollout(
        local,
        PARENT,
        turn,
        event(30, old_style, limit_id="codex_spark", limit_name="Spark"),
        event(20, {"used_percent": 40}),
        event(3, {"used_percent": 40}),
        *(event(2, primary) for primary in broken),
        event(2, {"used_percent": 9}, secondary=[]),
    )
    rollout(local, FORK, turn, event(1, {"used_percent": 10}), forked_from_id=PARENT)
    local.scan()
    found = [(w.name, w.share, w.read_at, w.resets_at) for w in windows(local)]
    naive = NOW.replace(tzinfo=None)
    assert found == [
        (None, 0.4, naive - timedelta(minutes=20), naive + timedelta(minutes=60)),
        ("Spark", 0.07, naive - timedelta(minutes=30), naive + timedelta(minutes=30)),
    ]
    assert local.diagnostics() == []


def test_an_idle_session_does_not_pass_its_old_reading_off_as_new(local):
    def hand(session, used, api_ms, login=".claude"):
        window = HandedWindow(None, 300, used, at(60).timestamp())
        transcript = f"/srv/{login}/projects/app/{session}.jsonl"
        for path in (local.settings.folder / layout.HANDED_WINDOWS).glob("*"):
            os.utime(path, (path.stat().st_mtime - 60,) * 2)  # A minute passes.
        keep_windows(Given(session, transcript, None, (window,), api_ms), local.settings.folder)

    (local.settings.folder / layout.MARK).touch()
    hand("idle", 20, 1000)
    hand("busy", 60, 1000)
    hand("idle", 20, 1000)
    hand("other", 5, 1000, ".claude-work")
    (local.settings.folder / layout.HANDED_WINDOWS / "torn.json").write_text('{"prod')
    found = [(w.product, w.subscription, w.share) for w in windows(local)]
    assert found == [
        ("claude-code", "/srv/.claude", 0.6),
        ("claude-code", "/srv/.claude-work", 0.05),
    ]


def test_a_scrape_has_the_windows_unless_its_token_is_one_users(local):
    windows(local, reading(90, 0, 120), reading(30, 0, -1, WEEK))
    scrapes = metrics.Scrapes(lambda: PREFERENCES, [])
    with open_published(local.settings.published) as db:
        text = scrapes.series(db)
    assert summed(series(text, "window_used_ratio"), "minutes") == {"300": 0.9}
    resets = summed(series(text, "window_reset_timestamp_seconds"), "minutes")
    assert resets == {"300": at(120).timestamp(), str(WEEK): at(-1).timestamp()}
    with open_published(local.settings.published, only_user="ana") as db:
        assert b"window" not in scrapes.series(db)
