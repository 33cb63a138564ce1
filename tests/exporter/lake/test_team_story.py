"""The story of docs/team.md, with a process for everyone in it. Run `.ci/lake`."""

import csv
import shutil
from contextlib import ExitStack, suppress

import pytest

from buddyledger.exporter.lake.reader import open_lake
from buddyledger.model.errors import UserError
from buddyledger.store.published.reader import open_published
from support import samples, today
from support.collector import TEAM_TOKEN, Collector
from support.hub import Certificate
from support.product import Product, eventually, free_port
from support.prometheus import scraping, summed

pytestmark = pytest.mark.lake

CREDITS = {"ana": 10, "bo": 4, "cy": 1}  # Of each of that user's calls.
PRICES = f'timezone = "{today.NOON_ZONE}"\ncredit_price = 0.5\n'
TEAMS = """
[users]
ana = { team = "payments" }
bo = { team = "payments" }
cy = { team = "search" }
"""
BUDGET = """
[[budgets]]
name = "per team"
credits = 80
period = "month"
each = "team"
"""


def new_token(hub, user, scope="send"):
    printed = hub.run("token", "create", "--user", user, "--scope", scope)
    (token,) = (word for word in printed.split() if word.startswith("bl_"))
    return token


def test_a_team_is_billed_restored_watched_and_pruned(lake, tmp_path):
    hub, certificate = lake.product("hub"), Certificate(tmp_path)
    developers = {user: Product(tmp_path / user) for user in CREDITS}
    address = {"http_port": free_port(), "tls": certificate.trust}
    hub_url = f"https://127.0.0.1:{address['http_port']}"

    def connect(user, url, token, more=""):
        settings = f"forward = '{url}'\nforward_ca = '{certificate.ca}'\nforward_token = '{token}'"
        developers[user].configure(f"{settings}\n{more}")

    def work(user, *numbers):
        for number in numbers:
            lines = [today.line(f"{user} {number}", CREDITS[user], session=user)]
            samples.write_transcript(developers[user].home, lines, name=f"{user}-{number}")

    def on_hub(query):
        with open_published(hub.data / "published", ["team"]) as db:
            return dict(db.execute(query).fetchall())

    def calls_by(column):
        """What the hub's own store and the lake agree on."""
        query = f"SELECT {column}, count(*) FROM calls GROUP BY ALL"
        own = on_hub(query)
        # There is an error until the hub has created the lake.
        with suppress(UserError), open_lake(lake.location("reader"), ["team"]) as db:
            return own if own == dict(db.execute(query).fetchall()) else None
        return None

    def settles(column, **expected):
        eventually(lambda: calls_by(column) == expected, 120)

    with ExitStack() as running:
        # Three sidecars send, one of them through the office's Collector.
        hub.configure(PRICES)
        relay_token, reading = new_token(hub, "office", "relay"), new_token(hub, "watch", "read")
        collector = Collector.for_team(tmp_path, hub_url, relay_token, certificate)
        for user in ("ana", "bo"):
            connect(user, hub_url, new_token(hub, user))
        connect("cy", collector.url, TEAM_TOKEN, "user = 'cy'")
        with hub.serving(*certificate.flags, **address):
            running.enter_context(collector.running())
            for user, developer in developers.items():
                work(user, 1, 2)
                running.enter_context(developer.serving())
            # Their clients export there too, and name nobody.
            for user in developers:
                session = {"codebuddy.session_id": user}
                span = samples.stream_span(
                    f"{user} 1", 100, 10, values=session, at=today.MINUTE_AGO
                )
                assert collector.post(samples.export(span), token=TEAM_TOKEN).status == 200
            settles("sources", **{"span+transcript": 3, "transcript": 3})
            settles("user_id", ana=2, bo=2, cy=2)
            hub.run("backup", tmp_path / "backup")
            for user in developers:
                work(user, 3, 4)
            settles("user_id", ana=4, bo=4, cy=4)

        # The disk is lost. Nobody has anything new. Only behind the Collector must one send again.
        shutil.rmtree(hub.data)
        shutil.copytree(tmp_path / "backup", hub.data)
        assert hub.json("report", "--lake", "")["total"]["calls"] == 6
        server = running.enter_context(hub.serving(*certificate.flags, **address))
        complete = "SELECT user_id, NOT incomplete FROM contacts WHERE user_id <> 'office'"
        eventually(lambda: on_hub(complete) == {"ana": True, "bo": True, "cy": False})
        developers["cy"].run("service", "resend")
        settles("user_id", ana=4, bo=4, cy=4)

        # Teams are assigned late, and hold for all history.
        hub.configure(PRICES + TEAMS)
        settles("team", payments=8, search=4)
        bill = hub.run(
            *("report", "--by", "team", "--since", "month", "--unit", "credits", "--format", "csv")
        )
        rows = csv.DictReader(bill.removeprefix("\ufeff").splitlines())
        assert {row["team"]: float(row["bill"]) for row in rows} == {"payments": 28, "search": 2}

        # A budget warns, and then is spent.
        hub.configure(PRICES + TEAMS + BUDGET)
        prometheus = running.enter_context(
            scraping(tmp_path / "prometheus", server, reading, certificate.ca)
        )

        def alerted(alert):
            return [labels["group"] for labels in prometheus.firing(alert)]

        eventually(lambda: prometheus.query("buddyledger_budget_used_ratio == 0.7"))
        assert alerted("BudgetNearlySpent") == []
        work("ana", 5)
        eventually(lambda: alerted("BudgetNearlySpent") == ["payments"])
        assert hub.attempt("budget").returncode == 0
        work("ana", 6, 7)
        eventually(lambda: alerted("BudgetSpent") == ["payments"])
        settles("user_id", ana=7, bo=4, cy=4)
        assert hub.attempt("budget").returncode == 3

        # One user is forgotten. A resend brings nothing back, and later work counts.
        assert "Forgot 7 calls" in hub.run("forget", "--user", "ana", "--yes")
        settles("user_id", bo=4, cy=4)
        left = {"bo": 16, "cy": 4}
        eventually(lambda: summed(prometheus.query("buddyledger_credits"), "user") == left)
        eventually(lambda: alerted("BudgetSpent") == [])
        developers["ana"].run("service", "resend")
        work("ana", 8)
        settles("user_id", ana=1, bo=4, cy=4)
        assert prometheus.query("buddyledger_user_incomplete > 0") == []
