"""What a command says while another process has the store."""

import pytest

from buddyledger.app.writer import access, requests
from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.internal.locks import Lock
from buddyledger.store import layout


@pytest.mark.parametrize(
    ("has_begun", "notice"), [(False, "Waiting for another"), (True, "working on this")]
)
def test_a_wait_for_the_commands_own_work_is_told_from_one_for_anothers(
    local, monkeypatch, caplog, has_begun, notice
):
    folder, post = local.settings.folder, RequestFile.post

    def posting(*arguments):
        posted = post(*arguments)
        if has_begun:
            posted.write_reply(requests.Reply(steps=1))
        return posted

    monkeypatch.setattr(RequestFile, "post", posting)
    monkeypatch.setattr(access, "PATIENCE_SECONDS", 0)
    lock = Lock(folder / layout.WRITER_LOCK)
    assert lock.acquire()
    with pytest.raises(access.Busy), access.Writer(local.settings, wait_seconds=0.5) as writer:
        writer.ask(requests.Rebuild())
    lock.release()
    (message,) = caplog.messages
    assert notice in message
