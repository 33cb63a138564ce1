"""`forget` and `retention_days` as a user meets them."""

import time

from support.hub import token_for
from support.samples import START, export, line, stream_span, write_transcript

USERS = "SELECT user_id, input_tokens FROM calls ORDER BY ALL"


def test_it_shows_the_calls_and_asks(product):
    for n, owner in enumerate("ab", 1):
        call = line(owner, n, cwd=f"/work/{owner}/backend", sessionId=owner)
        write_transcript(product.home, [call], owner)
    assert "--all" in product.refusal("forget", "--yes")
    assert "--user is empty" in product.refusal("forget", "--yes", "--user", "")
    declined = product.attempt("forget", "--project", "*/backend", stdin=b"n\n")
    assert declined.returncode and "Forget 2 calls for good?" in declined.stdout
    said = product.run("forget", "--project", "a/backend", stdin=b"y\n")
    assert "a/backend" in said and "Forgot 1 call." in said
    assert product.rows("SELECT project, input_tokens FROM calls") == [("backend", 2)]
    (blocked := product.data / "published" / "manifest.json.new").mkdir()
    write_transcript(product.home, [line("c", 3)])
    assert "Nothing was forgotten" in product.refusal("forget", "--all", "--yes")
    blocked.rmdir()
    (product.data / "ledger.duckdb.1.rescued").touch()
    said = product.run("forget", "--all", "--yes")
    assert "Forgot 2 calls." in said and "1.rescued may still hold" in " ".join(said.split())
    assert product.rows("FROM observations") == []


def test_a_running_hub_forgets_a_team_and_old_calls(product):
    tokens = {user: token_for(product, user) for user in ("alice", "bob")}
    product.configure('[users.alice]\nteam = "search"')
    now = int(time.time() * 1000) - START

    def send(user, name, count, at=now):
        assert (
            hub.post(export(stream_span(name, count, 1, at=at)), token=tokens[user]).status == 200
        )

    with product.serving() as hub:
        send("alice", "a", 1)
        send("bob", "b", 2)
        send("bob", "old", 3, at=now - 3 * 86_400_000)
        assert "Forgot 1 call." in product.run("forget", "--where", "team=search", "--yes")
        send("alice", "a", 1)
        send("alice", "later", 4)
        product.configure("retention_days = 2")
        assert "is not confirmed" in product.attempt("doctor").stdout
        assert len(product.rows(USERS)) == 3
        assert "1 of them started before" in product.run("retention", "--yes")
        assert product.rows(USERS) == [("alice", 4), ("bob", 2)]
