"""A grpcio server whose messages are plain bytes, so that no code has to be generated.

As a program, it prints its address and serves until it is killed. Its argument is the streams a connection may have.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from harness import PATIENCE

# HealthCheckResponse, whose field 1 is the status.
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


class GrpcBackend:
    def __init__(self, options=(), host="127.0.0.1"):
        self.health = SERVING
        self.waiting = threading.Event()
        self.cancelled = threading.Event()
        echo = grpc.method_handlers_generic_handler("test.Echo", {
            "Unary": grpc.unary_unary_rpc_method_handler(self.unary),
            "Split": grpc.unary_stream_rpc_method_handler(lambda message, context: iter(message.split())),
            "Repeat": grpc.unary_stream_rpc_method_handler(self.repeat),
            "Join": grpc.stream_unary_rpc_method_handler(lambda messages, context: b" ".join(messages)),
            "Chat": grpc.stream_stream_rpc_method_handler(lambda messages, context: messages),
            "Who": grpc.unary_unary_rpc_method_handler(lambda message, context: self.address.encode()),
            "Fail": grpc.unary_unary_rpc_method_handler(self.fail),
            "Refuse": grpc.unary_unary_rpc_method_handler(self.refuse),
            "Stall": grpc.unary_stream_rpc_method_handler(self.stall),
            "Wait": grpc.unary_unary_rpc_method_handler(self.wait),
        })
        health = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {
            "Check": grpc.unary_unary_rpc_method_handler(lambda message, context: self.health),
        })
        self.server = grpc.server(ThreadPoolExecutor(8), [echo, health], options=[("grpc.so_reuseport", 0), *options])
        self.address = f"{host}:{self.server.add_insecure_port(f'{host}:0')}"
        self.server.start()

    def unary(self, message, context):
        context.set_trailing_metadata([pair for pair in context.invocation_metadata() if pair.key.startswith("note")])
        return message

    def repeat(self, message, context):
        """The metadata says how many `times`, and may name a status to fail with `then`."""
        metadata = dict(context.invocation_metadata())
        yield from [message] * int(metadata["times"])
        if "then" in metadata:
            self.fail(metadata["then"].encode(), context)

    def fail(self, message, context):
        context.abort(grpc.StatusCode[message.decode()], "as asked: 100% sûr")

    def refuse(self, message, context):
        context.abort(grpc.StatusCode.NOT_FOUND, message.decode())

    def stall(self, message, context):
        yield message
        self.wait(message, context)

    def wait(self, message, context):
        context.add_callback(self.cancelled.set)
        self.waiting.set()
        self.cancelled.wait(2 * PATIENCE)
        return b""

    def release(self):
        """Lets the calls that wait end well."""
        self.cancelled.set()

    def stop(self):
        self.server.stop(None).wait()


if __name__ == "__main__":
    backend = GrpcBackend([("grpc.max_concurrent_streams", int(sys.argv[1]))])
    print(backend.address, flush=True)
    backend.server.wait_for_termination()
