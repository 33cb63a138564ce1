"""`check_client` passes our own clients, and finds the mistakes that it promises to find."""

import json

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.testing import check_client
from support import clients
from support.plugins import OTTER, changed, client_of, line, write_diary
from support.product import CANARY

KEY, KEEP = 'sdk.request_key(line.id, "")', "        self.file.keep(found)"
WINDOW = "sdk.read_window(line.said, 300, 5, line.at // 1000, line.at)"


@pytest.fixture
def home(tmp_path):
    for name in "12":
        write_diary(tmp_path, name, *(line(f"{name}{n}", n, 100 * n) for n in range(1, 5)))
    return tmp_path


def test_a_sound_client_gives_its_calls(home):
    calls = check_client(client_of(OTTER), home, secret=CANARY)
    assert [call.counts.totals for call in calls] == [(100, 5)] * 8
    with pytest.raises(AssertionError, match="the secret is in no sample"):
        check_client(client_of(OTTER), home, secret="misspelt")


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [
        (KEY, "sdk.key_of(self.file.path, line.id)", "the calls change"),
        (KEY, "sdk.key_of(self.file.line, line.id)", "a copy is read too"),
        ("= file, totals", "= file, Totals()", "while they are being written"),
        (KEEP, f"        found.agent = line.said\n{KEEP}", "secret is in an observation"),
        (
            KEEP,
            f"        self.totals.read = [self.totals.read, line.said][line.at % 10 == 4]\n{KEEP}",
            "secret is in a reader's state",
        ),
        (KEEP, f"        self.file.skip(sdk.BadDetail(line.said))\n{KEEP}", "in a diagnostic"),
        (KEEP, f"        self.file.keep_window({WINDOW})\n{KEEP}", "in a window"),
        (
            "sdk.decode(msgspec.json.Decoder(Line), text)",
            "msgspec.json.decode(text, type=Line)",
            "failed with DecodeError",
        ),
        ("written: int", "written: str", "1.diary:1: a value of the wrong type"),
        ('".diary"', '".log"', "no call"),
    ],
)
def test_a_mistake_is_found(home, old, new, failure):
    with pytest.raises(AssertionError, match=failure):
        check_client(client_of(changed(old, new)), home, secret=CANARY)


@pytest.mark.parametrize("secret", ["Don't stop", "修复\u3000构建"])
def test_a_secret_in_a_state_is_found_whatever_its_characters(tmp_path, secret):
    said = json.dumps(line("a", 1, 100, said=secret), ensure_ascii=False)
    write_diary(tmp_path, "1").write_bytes(f"{said}\n".encode())
    leaky = changed("    read: int = 0", '    read: int = 0\n    said: str = ""')
    leaky = leaky.replace(KEEP, f"        self.totals.said = line.said\n{KEEP}")
    with pytest.raises(AssertionError, match="secret is in a reader's state"):
        check_client(client_of(leaky), tmp_path, secret=secret)


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS[:-1], ids=lambda client: client.name)
def test_our_own_clients_pass(client, agent_runs, recordings, tmp_path):
    runs = agent_runs.get(client.name, recordings)
    clients.write_files(clients.home_files(runs), tmp_path)
    exports = [path for run in runs for path in sorted(run.glob("otlp/*"))]
    calls = check_client(client, tmp_path, exports, secret=CANARY)
    assert len(calls) >= len(runs)
