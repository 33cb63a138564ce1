"""The running sidecar: its listeners and threads, from start to a drained stop."""

import asyncio
import logging
import signal
import ssl
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.loading import all_clients
from buddyledger.app.sidecar import forwarding, instruments, lake, ports, telemetry
from buddyledger.app.sidecar.address import announcing, configured_url
from buddyledger.app.sidecar.gate import Gate, only_user, signed_in_user, tls_context
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.app.sidecar.worker import Worker
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.app.writer.requests import SidecarStatus
from buddyledger.internal.addresses import host_and_port
from buddyledger.internal.i18n import N_
from buddyledger.internal.instruments import Gauge
from buddyledger.internal.locks import Lock
from buddyledger.model.errors import UserError
from buddyledger.receiver import http as otlp_http
from buddyledger.receiver.exports import Readers
from buddyledger.receiver.service import Service
from buddyledger.store import layout
from buddyledger.store.engine import Connection
from buddyledger.store.machine import machine_id
from buddyledger.store.published.reader import open_published
from buddyledger.web import metrics as scraping
from buddyledger.web import routes as page
from buddyledger.web.parameters import Circumstances

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK")


class Sidecar:
    def __init__(self, settings: Settings, flags: Mapping[str, str]) -> None:
        self._settings, self._flags = settings, flags
        self._stopping = asyncio.Event()
        scheme = "https" if settings.tls_cert else "http"
        self.url = f"{scheme}://{host_and_port(settings.host, settings.http_port)}"

    async def run(self) -> None:
        settings = self._settings
        self._catch_signals()
        prepare_folder(settings.folder)
        self._gate = gate = Gate(settings)
        tls = tls_context(settings)
        # Things stop in the reverse of this order: the listeners drain into a store still open.
        async with AsyncExitStack() as stack:
            if not await self._become_writer(stack):
                return
            gate.machine = machine_id(settings.folder)
            shared = SharedLedger(settings)
            stack.callback(shared.close)
            self._intake = Intake(settings, shared)
            self._worker = Worker(settings, self._flags, shared, self._intake, self._status)
            readers = Readers(all_clients(), settings.keep_attributes)
            service = Service(
                gate.admit,
                self._intake.consume,
                readers,
                policy=lambda: self._worker.settings.policy,
            )
            self._forwarder = forwarder = forwarding.create(lambda: self._worker.settings, shared)
            self._instruments = instruments.create(service, self._intake, self._worker, forwarder)
            metrics = telemetry.create(settings, self._instruments, self._intake)
            self._jobs = [job for job in (metrics, forwarder, lake.create(settings)) if job]
            for job in self._jobs:
                job.start()
                stack.callback(job.stop)
            self._worker.start()
            stack.callback(self._worker.join)
            stack.callback(self._worker.stopping.set)
            if ports.has_grpc():
                await self._listen_grpc(stack, service)
            with announcing(settings) as listening:
                await self._listen_http(stack, service, gate, tls)
            stack.callback(listening.release)
            grpc_address = host_and_port(settings.host, settings.grpc_port)
            grpc_state = f"OTLP/gRPC: {grpc_address}" if ports.has_grpc() else ports.NO_GRPC
            log.info("OTLP/HTTP and the page: %s  %s", self.url, grpc_state)
            if settings.local_port:
                log.info("For your own clients and page: %s", configured_url(settings))
            log.info("Data: %s. `buddyledger setup` points your clients here.", settings.folder)
            await self._until_stopped(shared)

    def _catch_signals(self) -> None:
        loop = asyncio.get_running_loop()
        # Not `add_signal_handler`, which Windows lacks.
        for name in _STOP_SIGNALS:
            if number := getattr(signal, name, None):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(self._stopping.set))

    async def _become_writer(self, stack: AsyncExitStack) -> bool:
        folder = self._settings.folder
        only, writer = Lock(folder / layout.SIDECAR_LOCK), Lock(folder / layout.WRITER_LOCK)
        if not only.acquire():
            raise UserError(N_("A sidecar is already running on {folder}.").format(folder=folder))
        stack.callback(only.release)
        while not writer.acquire(0.2):  # A command is writing, and will soon be done.
            await asyncio.sleep(0.01)
            if self._stopping.is_set():
                return False
        stack.callback(writer.release)
        return True

    async def _listen_http(
        self, stack: AsyncExitStack, service: Service, gate: Gate, tls: ssl.SSLContext | None
    ) -> None:
        settings = self._settings
        app = web.Application(middlewares=[gate.guard_reading])
        otlp_http.add_routes(app, service)
        page.add_routes(app, self._open_reader, lambda: self._circumstances(gate))
        scraping.add_route(
            app,
            self._open_reader,
            lambda: self._worker.settings.preferences(),
            [*self._instruments, *self._health_gauges()],
        )
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        runner = otlp_http.create_runner(app, DRAIN_SECONDS)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        for listener, (host, port) in ports.addresses(settings).items():
            if listener != "grpc":
                context = tls if listener == "http" else None
                try:
                    await web.TCPSite(runner, host, port, ssl_context=context, backlog=1024).start()
                except OSError as error:
                    raise ports.cannot_listen(settings, listener, error) from None

    async def _listen_grpc(self, stack: AsyncExitStack, service: Service) -> None:
        import grpc

        from buddyledger.receiver import grpc as otlp_grpc

        settings = self._settings
        ports.check_free(settings, "grpc")  # gRPC does not say why it could not bind.
        server = otlp_grpc.create_server(service, settings.grpc_port)
        address = host_and_port(settings.host, settings.grpc_port)
        try:
            if settings.tls_cert and settings.tls_key:
                pair = Path(settings.tls_key).read_bytes(), Path(settings.tls_cert).read_bytes()
                server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                server.add_insecure_port(address)
        except (OSError, RuntimeError) as error:
            raise ports.cannot_listen(settings, "grpc", error) from None
        await server.start()
        stack.push_async_callback(server.stop, DRAIN_SECONDS)

    async def _until_stopped(self, shared: SharedLedger) -> None:
        stopped = asyncio.ensure_future(self._stopping.wait())
        while not stopped.done():
            await asyncio.wait([stopped], timeout=1)
            if shared.has_lost_folder:
                stopped.cancel()
                raise UserError(
                    N_(
                        "The data folder {folder} was deleted or moved, so the sidecar has "
                        "stopped. Start it again to use what is there now, or a new store."
                    ).format(folder=self._settings.folder)
                )
            if not self._worker.is_alive():
                stopped.cancel()
                raise UserError(N_("The sidecar's writer failed. Nothing acknowledged is lost."))
        log.info("Stopping.")

    def _open_reader(self) -> Connection:
        """Open the local store, so that a hub's page works while the lake is down.

        Every route reads through this, which shows a limited token only its own user's rows.
        """
        settings = self._worker.settings
        return open_published(settings.published, settings.keep_attributes, only_user())

    def _circumstances(self, gate: Gate) -> Circumstances:
        settings = self._worker.settings
        return Circumstances(
            preferences=settings.preferences(),
            policy=settings.policy,
            settings_are_broken=self._worker.settings_are_broken,
            reader=signed_in_user(),
            senders=gate.senders(),
        )

    def _status(self) -> SidecarStatus:
        worker = self._worker
        troubles = [worker.trouble, worker.retention_notice, *(job.trouble for job in self._jobs)]
        forwarder = self._forwarder
        return SidecarStatus(
            self.url,
            self._worker.settings.counting(),
            list(filter(None, troubles)),
            forwarding.fixed_at_start(self._settings),
            bool(forwarder and forwarder.is_failing),
            worker.settings.retention_days,
        )

    async def _health(self, request: web.Request) -> web.Response:
        """Fails only if a restart would help, which it does not with a full disk."""
        return _verdict(None if self._worker.is_alive() else "the writer has stopped")

    async def _readiness(self, request: web.Request) -> web.Response:
        """Whether an export would be committed."""
        return _verdict(self._obstacle())

    def _obstacle(self) -> str | None:
        obstacle = self._intake.obstacle() or self._gate.obstacle()
        return "stopping" if self._stopping.is_set() else obstacle

    def _health_gauges(self) -> list[Gauge]:
        return [
            Gauge(
                "buddyledger.ready", "1", "1 while exports are taken.", lambda: not self._obstacle()
            ),
            Gauge(
                "buddyledger.troubles",
                "1",
                "Jobs that fail now. `buddyledger doctor` names them.",
                lambda: len(self._status().trouble),
            ),
        ]


def _verdict(obstacle: str | None) -> web.Response:
    return web.json_response({"status": obstacle or "ok"}, status=503 if obstacle else 200)
