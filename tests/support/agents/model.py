"""A model server that follows a script and bills random counts. Its bill is the ground truth."""

import json
import random
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.product import CANARY

PROMPT, SUBTASK = f"Look at the notes. {CANARY}", f"Subtask {CANARY}"


class Call(NamedTuple):
    """The input includes the cache, and the output includes the reasoning."""

    id: str
    model: str
    purpose: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    reasoning_tokens: int


class ModelServer(ThreadingHTTPServer):
    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), api)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.billed = defaultdict(list), []
        self._rng, self._lock = random.Random(1), threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *args):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*args)

    def bill(self, model, purpose):
        """The call, and the next tool of this purpose's script, or None for a plain reply."""
        with self._lock:
            draw, script = self._rng.randint, self.scripts[purpose]
            counts = draw(9000, 30_000), draw(200, 2000), draw(1, 8000), draw(1, 100)
            self.billed.append(Call(f"{self._rng.getrandbits(96):024x}", model, purpose, *counts))
            return self.billed[-1], script.pop(0) if script else None


class Api(BaseHTTPRequestHandler):
    """A subclass has `complete`, which answers requests to a `route`. As a proxy it refuses all."""

    protocol_version = "HTTP/1.1"
    routes = ()

    def log_message(self, *_):
        pass

    def do_GET(self):
        # A WebSocket's 426 makes Codex fall back to HTTP at once.
        self.answer(b"", status=426 if self.headers["Upgrade"] else 404)

    do_HEAD = do_CONNECT = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path.partition("?")[0].endswith(self.routes):
            self.complete(json.loads(body))
        else:
            self.answer(b"", status=404)

    def answer(self, body, kind="application/json", status=200, headers=None):
        self.send_response(status)
        for item in ({"Content-Type": kind, "Content-Length": len(body)} | (headers or {})).items():
            self.send_header(*item)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events, end="", headers=None):
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        text = "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True))
        self.answer((text + end).encode(), "text/event-stream", headers=headers)
