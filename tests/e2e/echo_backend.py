"""A backend that describes each request as JSON.

The query steers it: `status=N` sets the status, `bytes=N` asks for that many bytes instead of the description,
`echo` for the request's body, and `hold` delays the reply until `release` is set.
"""

# The soak, which is typed, imports this.
# mypy: ignore-errors

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import parse_qsl

from harness import PATIENCE, address_of


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def answer(self):
        received = self.read_body()
        # Unlike self.path, the request line keeps repeated leading slashes.
        target = self.requestline.split()[1]
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"backend": self.server.address, "method": self.command, "target": target, "headers": headers}
        self.server.requests.append(seen)

        query = dict(parse_qsl(target.partition("?")[2], keep_blank_values=True))
        if "hold" in query:
            self.server.release.wait(PATIENCE)
        if "bytes" in query:
            body = bytes(int(query["bytes"]))
        else:
            body = received if "echo" in query else json.dumps(seen).encode()
        self.send_response(int(query.get("status", self.server.status)))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def log_message(self, *arguments):
        pass


class Backend(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, host="127.0.0.1", port=0):
        super().__init__((host, port), Handler)
        self.address = address_of(self.socket)
        self.status = 200
        self.requests = []
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # HTTPServer's own would ask DNS for the address's name.
        TCPServer.server_bind(self)

    def __exit__(self, *exception):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)
