"""The sidecar's job that runs a round whenever the published files have changed."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.exporter.backoff import Backoff
from buddyledger.exporter.lake import rounds, upkeep
from buddyledger.exporter.lake.rounds import Outcome, RoundRequest
from buddyledger.exporter.lake.sync import signatures
from buddyledger.internal.i18n import _
from buddyledger.store.published.manifest import Manifest

log = logging.getLogger(__name__)

STOP_SECONDS = 5
HUNG_SECONDS = 1800
_FIRST_ROUND_SECONDS = 1.0
_POLL_SECONDS = 0.1


class Publisher:
    def __init__(self, request: RoundRequest, interval: float) -> None:
        self._request, self._interval = request, interval
        self.trouble: str | None = None
        self._stopping = threading.Event()
        self._stop_by = float("inf")
        self._synced: dict[str, str] | None = None
        self._check_at = 0.0
        self._thread = threading.Thread(target=self._run, name="lake", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Run a last round. What the lake cannot take in time goes there after the next start."""
        self._stop_by = time.monotonic() + (0 if self.trouble else STOP_SECONDS)
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        pause, backoff = min(self._interval, _FIRST_ROUND_SECONDS), Backoff()
        while not self._stopping.wait(pause):
            outcome = self._publish(self._request)
            if outcome.error:
                pause = backoff.next_pause()
            else:
                pause = self._interval if outcome.complete else _POLL_SECONDS
                backoff.reset()
        if time.monotonic() < self._stop_by:
            self._publish(msgspec.structs.replace(self._request, upkeep=False))

    def _publish(self, request: RoundRequest) -> Outcome:
        try:
            parts = signatures(Manifest.read(Path(request.published)))
        except (OSError, ValueError):
            return Outcome()  # The sidecar's writer has yet to publish, or to repair the manifest.
        # Now and then even without a change: for upkeep, and to fill a lake that was made anew.
        if parts == self._synced and time.monotonic() < self._check_at:
            return Outcome(complete=True)
        try:
            outcome = self._round(request)
        except OSError as error:
            outcome = Outcome(
                error=_("The lake's publisher cannot start: {error}").format(error=error)
            )
        if outcome.complete:
            self._synced = parts
            self._check_at = time.monotonic() + upkeep.EVERY_SECONDS
        if outcome.error and outcome.error != self.trouble:
            log.warning("%s", outcome.error)
        elif self.trouble and not outcome.error:
            log.info("The lake can be written again.")
        self.trouble = outcome.error
        return outcome

    def _round(self, request: RoundRequest) -> Outcome:
        hung_at = time.monotonic() + HUNG_SECONDS
        # The request holds the secrets, so it goes through a pipe. The round ends if that closes.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", rounds.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            assert process.stdin and process.stdout
            process.stdin.write(msgspec.json.encode(request) + b"\n")
            process.stdin.flush()
            while process.poll() is None:
                if time.monotonic() > min(hung_at, self._stop_by):
                    process.kill()
                    return Outcome(error=_("The lake did not take the latest calls in time."))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            if process.returncode:
                return Outcome(
                    error=_("The lake's publisher ended with {returncode}.").format(
                        returncode=process.returncode
                    )
                )
            return msgspec.json.decode(process.stdout.read(), type=Outcome)
