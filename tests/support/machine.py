"""A throwaway machine for `setup` in this process: a home, and a listener as its sidecar."""

import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

from click.testing import CliRunner

from buddyledger.app.cli.group import cli
from buddyledger.app.config.loading import load
from buddyledger.app.setup import json_text
from buddyledger.app.sidecar import address

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini-cli": ".gemini/settings.json",
    "qwen-code": ".qwen/settings.json",
}
THEIRS = "https://user:hunter2@otel.example.com"


class Listener(HTTPServer):
    """Answers every POST with `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, status=200):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.status, self.url = status, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Machine:
    def __init__(self, home):
        self.home, self.listening, self.listener = home, None, None
        self.move_sidecar()

    def move_sidecar(self):
        """Announce an address as a sidecar does."""
        listener = Listener()
        self.stop_sidecar()
        self.listener, self.url = listener, listener.url
        settings = load({"http_port": str(listener.server_port)})
        settings.folder.mkdir(exist_ok=True)
        for name in ("sidecar.lock", ".buddyledger"):
            (settings.folder / name).touch()
        with address.announcing(settings) as self.listening:
            pass

    def stop_sidecar(self):
        if self.listener:
            self.listening.release()
            self.listener.server_close()
            self.listener = None

    def file(self, client, content=None):
        path = self.home / FILES[client]
        if content is not None:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def values(self, client):
        text = self.file(client).read_text(encoding="utf-8-sig")
        return tomllib.loads(text) if client == "codex" else json_text.parse(text)

    def edit(self, client, old, new):
        text = self.file(client).read_bytes().decode()
        assert old in text
        self.file(client, text.replace(old, new, 1))

    def setup(self, *args, answers="", code=0):
        return self.run("setup", *args, answers=answers, code=code)

    def run(self, *args, answers="", code=0):
        done = CliRunner().invoke(cli, args, input=answers, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return " ".join(done.output.split())
