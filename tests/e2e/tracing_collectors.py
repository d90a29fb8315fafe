"""OTLP collectors that decode with the official definitions."""

# The soak, which is typed, imports this.
# mypy: ignore-errors

import gzip
import ssl
import sys
import sysconfig
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch

import grpc

from echo_backend import Backend, Handler
from harness import PATIENCE, ROOT, wait_until
from registries import Unavailable

DEFINITIONS = ROOT / f"build-otlp/lib/python{sysconfig.get_python_version()}/site-packages"
EXPORTED, DROPPED = "tidegate_trace_spans_exported_total", "tidegate_trace_spans_dropped_total"


def load_definitions():
    if not DEFINITIONS.is_dir():
        raise Unavailable("opentelemetry-proto is not installed; scripts/test installs it if micromamba is there")
    # Ahead of Debian's protobuf, which is too old for them.
    with patch.object(sys, "path", [str(DEFINITIONS), *sys.path]):
        from google.protobuf.unknown_fields import UnknownFieldSet
        from google.rpc import error_details_pb2, status_pb2
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
        from opentelemetry.proto.trace.v1 import trace_pb2
    return SimpleNamespace(
        Request=trace_service_pb2.ExportTraceServiceRequest, Response=trace_service_pb2.ExportTraceServiceResponse,
        service=trace_service_pb2.DESCRIPTOR.services_by_name["TraceService"].full_name, Span=trace_pb2.Span,
        SpanStatus=trace_pb2.Status, Status=status_pb2.Status, RetryInfo=error_details_pb2.RetryInfo,
        unknown_fields=UnknownFieldSet)


def attributes_of(message):
    found = {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in message.attributes}
    assert len(found) == len(message.attributes), f"a key is repeated in {message}"
    return found


class Span:
    def __init__(self, otlp, message, resource):
        self.trace_id, self.trace_state = message.trace_id.hex(), message.trace_state
        self.name, self.id, self.parent = message.name, message.span_id.hex(), message.parent_span_id.hex()
        self.kind = otlp.Span.SpanKind.Name(message.kind).removeprefix("SPAN_KIND_")
        self.failed = message.status.code == otlp.SpanStatus.STATUS_CODE_ERROR
        self.start, self.end = message.start_time_unix_nano, message.end_time_unix_nano
        self.attributes, self.resource = attributes_of(message), resource
        self.events = [(event.name, event.time_unix_nano, attributes_of(event)) for event in message.events]
        assert (len(self.trace_id), len(self.id)) == (32, 16) and len(self.parent) in (0, 16) and self.start <= self.end
        assert not otlp.unknown_fields(message)

    def __repr__(self):
        return f"<{self.kind} {self.name} {self.id} of {self.parent or None}: {self.attributes}>"


@dataclass
class Answer:
    """What a collector says to one export."""

    refusal: int | grpc.StatusCode | None = None
    retry_after: int | None = None
    rejected: int = 0
    hang_up: bool = False


@dataclass
class Export:
    path: str
    headers: dict
    body: bytes
    answer: Answer
    arrival: float = field(default_factory=time.monotonic)


class Collector:
    """Gives the `answers` in turn, and accepts whatever comes after them. It stalls while `open` is clear."""

    def __init__(self, otlp):
        self.otlp = otlp
        self.answers = deque()
        self.exports = []
        self.open = threading.Event()
        self.open.set()

    def receive(self, path, headers, body):
        answer = self.answers.popleft() if self.answers else Answer()
        self.exports.append(Export(path, {name.lower(): value for name, value in headers}, body, answer))
        self.open.wait(PATIENCE)
        return answer

    def acceptance(self, answer):
        partial = {"rejected_spans": answer.rejected, "error_message": "too old"} if answer.rejected else None
        return self.otlp.Response(partial_success=partial).SerializeToString()

    def spans(self):
        """Those of the exports that it accepted."""
        accepted = [each for each in self.exports if not each.answer.refusal and not each.answer.hang_up]
        return [
            Span(self.otlp, span, attributes_of(group.resource))
            for each in accepted for group in self.otlp.Request.FromString(each.body).resource_spans
            for scope in group.scope_spans for span in scope.spans
        ]

    def wait_for_spans(self, count):
        wait_until(lambda: len(self.spans()) >= count, f"{count} spans")
        spans = self.spans()
        assert len(spans) == count, spans
        return spans


class OtlpHandler(Handler):
    def do_POST(self):
        body = self.read_body()
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        collector = self.server.collector
        answer = collector.receive(self.path, self.headers.items(), body)
        if answer.hang_up:
            self.close_connection = True
            return
        refusal = collector.otlp.Status(message="as asked").SerializeToString()
        reply = refusal if answer.refusal else collector.acceptance(answer)
        self.send_response(answer.refusal or 200)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", str(len(reply)))
        if answer.retry_after is not None:
            self.send_header("Retry-After", str(answer.retry_after))
        self.end_headers()
        self.wfile.write(reply)


class OtlpServer(Backend):
    def __init__(self, collector, port, context):
        self.collector, self.context = collector, context
        super().__init__(port=port)

    def finish_request(self, connection, address):
        if not self.context:
            OtlpHandler(connection, address, self)
            return
        with self.context.wrap_socket(connection, server_side=True) as secured:
            OtlpHandler(secured, address, self)

    def handle_error(self, connection, address):
        if not isinstance(sys.exception(), ssl.SSLError):
            super().handle_error(connection, address)


class HttpCollector(Collector):
    protocol = "http"

    def __init__(self, otlp, port=0, certificate=None, client_ca=None):
        super().__init__(otlp)
        context = None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.cert, certificate.key)
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        self.server = OtlpServer(self, port, context)
        self.url = f"{'https' if certificate else 'http'}://{self.server.address}"

    def stop(self):
        self.open.set()
        self.server.__exit__()


class GrpcCollector(Collector):
    protocol = "grpc"

    def __init__(self, otlp, port=0, certificate=None, client_ca=None, options=()):
        super().__init__(otlp)
        service = grpc.method_handlers_generic_handler(
            otlp.service, {"Export": grpc.unary_unary_rpc_method_handler(self.export)})
        self.server = grpc.server(ThreadPoolExecutor(4), [service], options=[("grpc.so_reuseport", 0), *options])
        if certificate:
            credentials = grpc.ssl_server_credentials(
                [(certificate.key.read_bytes(), certificate.cert.read_bytes())],
                client_ca and client_ca.read_bytes(), require_client_auth=bool(client_ca))
            self.url = f"https://127.0.0.1:{self.server.add_secure_port(f'127.0.0.1:{port}', credentials)}"
        else:
            self.url = f"http://127.0.0.1:{self.server.add_insecure_port(f'127.0.0.1:{port}')}"
        self.server.start()

    def export(self, body, context):
        answer = self.receive(f"/{self.otlp.service}/Export", context.invocation_metadata(), body)
        if answer.retry_after is not None:
            status = self.otlp.Status(code=answer.refusal.value[0], message="as asked")
            status.details.add().Pack(self.otlp.RetryInfo(retry_delay={"seconds": answer.retry_after}))
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        if answer.refusal:
            context.abort(answer.refusal, "as asked")
        return self.acceptance(answer)

    def stop(self):
        self.open.set()
        self.server.stop(None).wait()


def to(collector, **keys):
    """A `tracing` section that sends every trace there at once."""
    return {"otlp": collector.url, "protocol": collector.protocol, "sample": 100, "interval": "10ms", **keys}


def dropped(running, **labels):
    return sum(running.series(DROPPED, **labels))


def wait_for_counts(running, exported, **causes):
    """Waits until that many spans are accounted for, each as expected."""
    total = exported + sum(causes.values())
    wait_until(lambda: running.metric(EXPORTED) + dropped(running) >= total, f"{total} spans to be counted")
    counted = running.metric(EXPORTED), dropped(running), {cause: dropped(running, cause=cause) for cause in causes}
    assert counted == (exported, total - exported, causes), counted
