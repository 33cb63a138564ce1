"""What HTTP and gRPC share: who may send, how much at once, and the answers."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeVar

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from buddyledger.internal.addresses import is_loopback
from buddyledger.model.continuity import Contact, Gap
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.policy import Policy
from buddyledger.model.records import Batch, Diagnostic
from buddyledger.model.signals import Signal
from buddyledger.receiver.compression import decompress
from buddyledger.receiver.exports import Encoding, Export, Origin, Readers, read_export
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES

T = TypeVar("T")
Reason = Literal["malformed", "unauthenticated", "forbidden", "too_large", "unavailable"]

RETRY_SECONDS = 2
# Large bodies share this much memory, and small ones are served even when it is used up.
SMALL_BODY_BYTES = 2**20
MAX_HELD_BYTES = 2 * MAX_RECORD_BYTES + SMALL_BODY_BYTES
MAX_SMALL_HELD_BYTES = MAX_RECORD_BYTES
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")


class Peer(NamedTuple):
    """The other end of a request's connection."""

    host: str = ""
    port: int = 0
    server_port: int = 0  # The port that it connected to.
    headers: Container[str] = ()  # The request's, to be asked for by their lower-case names.

    @property
    def is_local(self) -> bool:
        """Whether the request comes over loopback, and no proxy says that it passed it on."""
        return is_loopback(self.host) and not any(name in self.headers for name in _PROXY_HEADERS)


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Code(NamedTuple):
    http: int
    grpc: int


CODES: dict[Reason, Code] = {
    "malformed": Code(400, 3),
    "unauthenticated": Code(401, 16),
    "forbidden": Code(403, 7),
    "too_large": Code(413, 8),
    "unavailable": Code(503, 14),
}


class Service:
    """Takes exports for both transports: admits the sender, decodes, and hands the batch on.

    `admit` is given the Authorization header and the peer. It and `consume` raise Refusal. `count`
    is told of each export's outcome and number of items.
    """

    def __init__(
        self,
        admit: Callable[[str | None, Peer], Origin],
        consume: Callable[[Batch, Contact], Awaitable[Gap | None]],
        readers: Readers,
        count: Callable[[str, int], None] = lambda outcome, items: None,
        policy: Callable[[], Policy] = Policy,
    ) -> None:
        self.admit, self._consume, self.count = admit, consume, count
        self._readers, self._policy = readers, policy
        self._held = {False: 0, True: 0}
        # One thread, so that large bodies are decoded one at a time and beside the event loop.
        self._decoder_thread = ThreadPoolExecutor(1, "decoder")

    @contextmanager
    def room(self) -> Iterator[Callable[[int], None]]:
        """Reserve memory for one body. Call the yielded function with its size as it grows."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if size > MAX_RECORD_BYTES:
                raise _too_large()
            large = size > SMALL_BODY_BYTES
            self._held[held > SMALL_BODY_BYTES] -= held
            self._held[large] += size
            held = size
            if self._held[large] > (MAX_HELD_BYTES if large else MAX_SMALL_HELD_BYTES):
                raise Refusal("unavailable", "too much data is in flight")

        try:
            yield hold
        finally:
            self._held[held > SMALL_BODY_BYTES] -= held

    async def decompress(self, body: bytes, compression: str, hold: Callable[[int], None]) -> bytes:
        # Most exports are small, and need not queue behind a large one.
        content = await self._decode(decompress, body, compression, SMALL_BODY_BYTES)
        if content is None:
            content = await self._decode(decompress, body, compression, MAX_RECORD_BYTES, slow=True)
        if content is None:
            raise _too_large()
        hold(len(content))
        return content

    async def export(
        self, signal: Signal, body: bytes, encoding: Encoding, origin: Origin
    ) -> Message:
        if signal == "metrics":
            return metrics_service_pb2.ExportMetricsServiceResponse()
        export = await self._decode(read_export, body, encoding, origin, self._readers, signal)
        _reject_disabled(export, self._policy(), origin)
        gap = await self._consume(export.batch, export.contact)
        self.count("accepted", max(export.items - export.rejected, 0))
        if export.rejected:
            self.count("skipped", export.rejected)
        return _answer(signal, export, gap)

    async def _decode(
        self, decoder: Callable[..., T], body: bytes, *more: Any, slow: bool = False
    ) -> T:
        try:
            if not slow and len(body) <= SMALL_BODY_BYTES // 4:
                return decoder(body, *more)
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._decoder_thread, decoder, body, *more)
        except InvalidRecord as error:
            reason: Reason = "too_large" if error.code == "too_large" else "malformed"
            raise Refusal(reason, f"the export was refused: {error}") from None


def _too_large() -> Refusal:
    return Refusal("too_large", f"the body exceeds {MAX_RECORD_BYTES // 2**20} MiB")


def _reject_disabled(export: Export, policy: Policy, origin: Origin) -> None:
    """Reject a remote sender's records of a disabled source or product, so that it is told.

    A local client's are dropped later without a word: its user wrote the settings.
    """
    kept = []
    for observation in export.batch.observations:
        if policy.admits(observation) or not (origin.sender or observation.forwarded):
            kept.append(observation)
            continue
        export.rejected = min(export.rejected + 1, export.items)
        setting, name = "disabled_sources", str(observation.source)
        if observation.source in policy.sources:
            setting, name = "disabled_products", str(observation.product)
        if not export.first_rejection:
            export.first_rejection = Diagnostic("disabled", f"{name} is in {setting}", "on the hub")
    export.batch.observations = kept


def _answer(signal: Signal, export: Export, gap: Gap | None) -> Message:
    """The OTLP response. Ignored items are not rejections, of which a client would warn."""
    first = export.first_rejection
    message = f"{first.path}: {first.message}" if first else ""
    if signal == "logs":
        logs = logs_service_pb2.ExportLogsServiceResponse()
        if first:
            logs.partial_success.rejected_log_records = export.rejected
            logs.partial_success.error_message = message
        return logs
    traces = trace_service_pb2.ExportTraceServiceResponse()
    if first or gap:
        traces.partial_success.rejected_spans = export.rejected
        traces.partial_success.error_message = f"{gap} {message}".rstrip() if gap else message
    return traces
