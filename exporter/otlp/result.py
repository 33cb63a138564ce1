"""The result of one attempt to export, over either protocol."""

from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from buddyledger.internal.i18n import N_
from buddyledger.model.continuity import Gap, split_gap

TIMEOUT_SECONDS = 30
BAD_TOKEN = N_("forward_token is missing, revoked or not a sending token")
UNTRUSTED = N_("TLS failed: check that it speaks TLS, its certificate's name, and forward_ca")
_MAX_REASON = 200


class ExportResult(NamedTuple):
    """`taken` means that the batch must not be sent again, though `rejected` of it was dropped."""

    taken: bool
    reason: str = ""
    rejected: int = 0
    blames_batch: bool = False  # The batch itself was refused, so another might be taken.
    wait_seconds: float = 0
    gap: Gap | None = None


def read_success(response: ExportTraceServiceResponse) -> ExportResult:
    partial = response.partial_success
    gap, reason = split_gap(partial.error_message)
    return ExportResult(True, reason, max(partial.rejected_spans, 0), gap=gap)


def fit_to_show(reason: str) -> str:
    """Shortens another program's message, and makes it safe for a log and a terminal."""
    return "".join(c if c.isprintable() else " " for c in reason[:_MAX_REASON]).rstrip(". ")
