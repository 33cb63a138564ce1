"""Slow and failing queries, beside the real OTLP receiver in one event loop."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import duckdb
from aiohttp import ClientSession, web

from buddyledger.receiver import http as otlp_http
from buddyledger.receiver.exports import Origin
from buddyledger.receiver.service import Service
from buddyledger.store.published.reader import open_published
from buddyledger.web import pool, routes
from buddyledger.web.parameters import Circumstances
from support import samples
from support.local import READERS


class Endless:
    """Opens connections on which reading the calls never ends."""

    def __init__(self):
        self.opened, self.threads = [], set()

    def __call__(self):
        db = duckdb.connect(config={"threads": 1})
        db.execute("""SET VARIABLE files = 'none'; CREATE VIEW calls AS
            SELECT 'x' AS product, 'x' AS model, 'x' AS project, 'x' AS purpose, 'x' AS user_id,
            'x' AS machine, 'x' AS tier, 'x' AS branch
            FROM range(1e15::BIGINT) AS r(n) WHERE hash(n) = 0""")
        self.threads.add(threading.current_thread())
        self.opened.append(db)
        return db

    def running(self):
        return sum(map(is_open, self.opened))


def is_open(db):
    try:
        db.query_progress()
    except duckdb.ConnectionException:
        return False
    return True


@asynccontextmanager
async def serving(connect):
    # With a single thread here, one query on it would keep every export waiting.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    app, taken = web.Application(), []

    async def consume(batch, contact):
        await asyncio.to_thread(taken.extend, batch.observations)

    otlp_http.add_routes(app, Service(lambda *_: Origin(), consume, READERS))
    routes.add_routes(app, connect, Circumstances)
    # Not aiohttp's test server, which unlike the sidecar cancels a handler whose client has gone.
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        async with asyncio.timeout(60), ClientSession(url) as client:
            yield client, taken, app
    finally:
        await runner.cleanup()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def refusal(request):
    response = await request
    return response.status, (await response.json())["code"]


def test_exports_are_taken_while_queries_hang_and_a_query_nobody_awaits_is_stopped(monkeypatch):
    monkeypatch.setattr(pool, "MOST_PENDING", pool.THREADS + 1)
    monkeypatch.setattr(pool, "LIMIT_SECONDS", 3600)
    endless = Endless()

    async def scenario():
        async with serving(endless) as (client, taken, _):
            asked = [asyncio.ensure_future(client.get("/api/choices")) for _ in range(4)]
            (surplus,), waiting = await asyncio.wait(asked, return_when=asyncio.FIRST_COMPLETED)
            assert await refusal(surplus) == (503, "busy")
            await until(lambda: endless.running() == pool.THREADS)

            export = samples.export(samples.stream_span("a", 100, 10))
            assert (await client.post("/v1/traces", json=export)).status == 200
            assert len(taken) == 1
            assert not any(request.done() for request in waiting)
            assert len(endless.threads) == pool.THREADS

            for request in waiting:
                request.cancel()
            await until(lambda: endless.running() == 0)

    asyncio.run(scenario())


def test_a_query_past_its_limit_is_stopped(monkeypatch):
    monkeypatch.setattr(pool, "LIMIT_SECONDS", 0.2)
    endless = Endless()

    async def scenario():
        async with serving(endless) as (client, *_):
            assert await refusal(client.get("/api/choices")) == (503, "too_slow")
            assert endless.running() == 0

    asyncio.run(scenario())


def test_stopping_does_not_wait_for_a_query(monkeypatch):
    monkeypatch.setattr(pool, "LIMIT_SECONDS", 3600)
    endless = Endless()

    async def scenario():
        async with serving(endless) as (client, _, app):
            request = asyncio.ensure_future(refusal(client.get("/api/choices")))
            await until(endless.running)
            await app.shutdown()
            assert await request == (503, "stopping")

    asyncio.run(scenario())


def test_files_that_cannot_be_read_give_a_message_without_their_path(tmp_path):
    async def scenario(connect):
        async with serving(connect) as (client, *_):
            response = await client.get("/api/overview")
            assert (response.status, (await response.json())["code"]) == (503, "unreadable")
            assert tmp_path.name not in await response.text()

    asyncio.run(scenario(lambda: open_published(tmp_path)))
    asyncio.run(scenario(duckdb.connect))
