"""OTLP log exports in either encoding, and the ways to send one."""

import base64
import json

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

from support.product import CANARY
from support.samples import START, attributes, long_id

TYPES = {"json": "application/json", "protobuf": "application/x-protobuf"}


def api_request(name, input_tokens, output_tokens):
    """Claude Code's record of a call."""
    values = {"request_id": long_id(name), "model": "claude-opus-4-6", "prompt": CANARY}
    values |= {"input_tokens": input_tokens, "output_tokens": output_tokens}
    values |= {"cache_read_tokens": 0, "cache_creation_tokens": 0}
    return {
        "timeUnixNano": str(START * 10**6),
        "body": {"stringValue": "claude_code.api_request"},
        "attributes": attributes(values),
    }


def logs(*records, resource=None):
    group = {"resource": {"attributes": attributes(resource or {})}}
    return {"resourceLogs": [group | {"scopeLogs": [{"logRecords": list(records)}]}]}


def as_message(export, kind=ExportLogsServiceRequest):
    def with_base64_ids(item):
        ids = (name for name in ("traceId", "spanId", "parentSpanId") if item.get(name))
        return item | {name: base64.b64encode(bytes.fromhex(item[name])).decode() for name in ids}

    converted = json.loads(json.dumps(export), object_hook=with_base64_ids)
    return json_format.ParseDict(converted, kind(), ignore_unknown_fields=True)


def post(sidecar, body, encoding="json", signal="logs", token=None):
    headers = {"Content-Type": TYPES[encoding]}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    return sidecar.request("POST", f"/v1/{signal}", body, headers)


def send(sidecar, export, route):
    """Over "json", "protobuf" or "grpc". Returns how many records were rejected."""
    if route == "grpc":
        address, options = f"127.0.0.1:{sidecar.grpc_port}", [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(address, options) as channel:
            stub = LogsServiceStub(channel)
            answer = stub.Export(as_message(export), compression=grpc.Compression.Gzip)
        return answer.partial_success.rejected_log_records
    if route == "json":
        answer = post(sidecar, json.dumps(export)).json()
        return int(answer["partialSuccess"]["rejectedLogRecords"]) if answer else 0
    reply = post(sidecar, as_message(export).SerializeToString(), "protobuf")
    assert reply.status == 200
    return ExportLogsServiceResponse.FromString(reply.body).partial_success.rejected_log_records
