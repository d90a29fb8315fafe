"""nginx, as a peer and as the backend."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, address, is_listening
from process import Process
from proxy import CIPHER_SUITE, UNREACHABLE_RATE, Features, Proxy

SMALL_PATH = "/api/orders/1042?expand=items"
LARGE_PATH = "/large"
LANGUAGE_PATH = "/language"
USER_PATH = "/user"
SMALL_REPLY = json.dumps({"id": 1042, "status": "shipped", "total": "59.90", "currency": "EUR", "items": [7, 12]})

# As close as nginx comes to the fields of Tidegate's access log.
LOG_FORMAT = json.dumps({
    "time": "$time_iso8601", "request_id": "$connection-$connection_requests", "listener": "$server_port",
    "client": "$remote_addr", "method": "$request_method", "host": "$http_host", "target": "$request_uri",
    "protocol": "$server_protocol", "status": "$status", "bytes_in": "$request_length", "bytes_out": "$bytes_sent",
    "duration_ms": "$request_time", "route": "all", "upstream": "app", "endpoint": "$upstream_addr",
    "upstream_ms": "$upstream_response_time", "user_agent": "$http_user_agent",
}, separators=(",", ":"))

HTTP_PASS = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'
LUA_MODULES = ("ndk_http_module", "ngx_http_lua_module")
SCRIPT = 'access_by_lua_block { ngx.req.set_header("X-Language", ngx.var.http_accept_language) }'


@dataclass(frozen=True)
class Backend:
    process: Process
    port: int
    failure_switch: Path
    failure_log: Path
    documents: Path

    def serve_json(self, body: bytes) -> str:
        """Returns the path that is answered with the body, whatever the query."""
        name = str(len(list(self.documents.iterdir())))
        (self.documents / name).write_bytes(body)
        return f"/{self.documents.name}/{name}"

    def start_failing(self) -> None:
        self.failure_switch.touch()

    def failure_times(self) -> list[float]:
        return [float(line) for line in self.failure_log.read_text().split()]


def version(program: Path) -> tuple[int, ...]:
    banner = subprocess.check_output([program, "-v"], stderr=subprocess.STDOUT, text=True)
    return tuple(int(part) for part in re.findall(r"(\d+)\.(\d+)\.(\d+)", banner)[0])


def command(
    program: Path, folder: Path, max_connections: int, http_block: str, modules: Sequence[str] = ()
) -> list[str | Path]:
    temp_paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        {"".join(f"load_module /usr/lib/nginx/modules/{module}.so;" for module in modules)}
        daemon off;
        {"user root root;  # The default user cannot read this folder." if os.geteuid() == 0 else ""}
        worker_processes 1;
        pid nginx.pid;
        error_log stderr warn;
        events {{ worker_connections {2 * max_connections}; }}
        http {{
            {temp_paths}
            access_log off;
            keepalive_requests 1000000000;
            keepalive_timeout 620s;
            {http_block}
        }}
    """)
    return [program, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]


def start_backend(lab: Lab, can_fail: bool = False) -> Backend:
    """Answers LARGE_PATH with 1 MiB, LANGUAGE_PATH and USER_PATH with a header, and the rest with SMALL_REPLY."""
    folder, port = lab.new_folder(), lab.free_port()
    switch, log, documents = folder / "fail", folder / "failures", folder / "documents"
    documents.mkdir()
    (folder / "large").write_bytes(os.urandom(1 << 20))
    failure = f"if (-f {switch}) {{ access_log {log} moment; return 503; }}" if can_fail else ""
    process = lab.start_on_load_core(command(lab.settings.backend_nginx, folder, 2048, f"""
        log_format moment $msec;
        open_file_cache max=16;
        server {{
            listen {address(port)} backlog=4096;
            location / {{ {failure} default_type application/json; return 200 '{SMALL_REPLY}'; }}
            location = {LARGE_PATH} {{ root {folder}; sendfile on; tcp_nopush on; }}
            location /{documents.name}/ {{ root {folder}; sendfile on; tcp_nopush on; default_type application/json; }}
            location = {LANGUAGE_PATH} {{ return 200 $http_x_language; }}
            location = {USER_PATH} {{ return 200 $http_x_user; }}
        }}
    """), folder)
    process.wait_until(lambda: is_listening(port), "the backend to listen")
    return Backend(process, port, switch, log, documents)


def start_upload_backend(lab: Lab) -> int:
    """Answers with SMALL_REPLY, and returns the port."""
    return _start_reading_backend(lab, "default_type application/json;", f"'{SMALL_REPLY}'")


def start_grpc_backend(lab: Lab) -> int:
    """Answers any call with its own message, and returns the port."""
    directives = "default_type application/grpc; add_trailer grpc-status 0;"
    return _start_reading_backend(lab, directives, "ngx.req.get_body_data()", http2=True)


def _start_reading_backend(lab: Lab, directives: str, lua_reply: str, http2: bool = False) -> int:
    """It takes Lua to read a request's whole body first: `return` answers at once."""
    folder, port, program = lab.new_folder(), lab.free_port(), lab.settings.backend_nginx
    process = lab.start_on_load_core(command(program, folder, 2048, f"""
        client_max_body_size 2m;
        client_body_buffer_size 2m;
        server {{
            {_listen(program, port, http2=http2)}
            location / {{
                {directives}
                content_by_lua_block {{
                    ngx.req.read_body()
                    local reply = {lua_reply}
                    {"" if http2 else "ngx.header.content_length = #reply"}
                    ngx.print(reply)
                }}
            }}
        }}
    """, LUA_MODULES), folder)
    process.wait_until(lambda: is_listening(port), "the backend to listen")
    return port


def _listen(program: Path, port: int, tls: bool = False, http2: bool = False) -> str:
    listen = f"listen {address(port)} backlog=4096{' ssl' if tls else ''}"
    if not http2:
        return f"{listen};"
    return f"{listen}; http2 on;" if version(program) >= (1, 25, 1) else f"{listen} http2;"


def start_proxy(lab: Lab, program: Path, features: Features, backend_port: int) -> Proxy:
    folder, port = lab.new_folder(), lab.free_port()
    access_log = folder / "access.log" if features.access_log else None
    directives = []
    if features.tls:
        directives += [
            f"ssl_certificate {lab.certificate.cert}", f"ssl_certificate_key {lab.certificate.key}",
            "ssl_protocols TLSv1.2 TLSv1.3", f"ssl_conf_command Ciphersuites {CIPHER_SUITE}",
            "ssl_session_cache off",  # Sessions resume by tickets, so a cache would only add work.
        ]
    if features.rate_limit:
        directives += [
            f"limit_req_zone $binary_remote_addr zone=clients:10m rate={UNREACHABLE_RATE}r/s",
            f"limit_req zone=clients burst={UNREACHABLE_RATE} nodelay",
        ]
    if features.large_bodies and not features.cache:
        # Fewer and larger reads, and no detour through a temporary file.
        directives += ["proxy_buffer_size 256k", "proxy_buffers 8 256k", "proxy_max_temp_file_size 0"]
    if features.uploads:
        directives += ["proxy_request_buffering off", "client_max_body_size 0", "client_body_buffer_size 256k"]
    if features.cache:
        directives += [
            f"proxy_cache_path {lab.new_folder_in_memory()} keys_zone=replies:10m inactive=1h use_temp_path=off",
            "proxy_cache replies", "proxy_cache_valid 1h", "open_file_cache max=1024",
        ]
        # A small reply is cheaper in one write with its head. tcp_nopush would make a large one dearer.
        if features.large_bodies:
            directives.append("sendfile on")
    if features.encoding:
        directives += ["gzip on", "gzip_proxied any", "gzip_types application/json", "gzip_vary on"]
    buffered_log = f"access_log {access_log} json buffer=64k flush=1s;" if access_log else ""
    module = "grpc" if features.grpc else "proxy"
    passing = "grpc_pass app;" if features.grpc else HTTP_PASS

    process = lab.start_on_proxy_core(command(program, folder, features.max_connections, f"""
        {"".join(f"{directive};" for directive in directives)}
        log_format json escape=json '{LOG_FORMAT}';
        upstream app {{
            server {address(backend_port)};
            keepalive 256;
            keepalive_requests 1000000000;
        }}
        server {{
            {_listen(program, port, features.tls, features.http2)}
            {buffered_log}
            location / {{
                {SCRIPT if features.script else ""}
                {passing}
                {module}_set_header Host $http_host;
                {module}_set_header X-Forwarded-For $remote_addr;
                {module}_set_header X-Forwarded-Proto $scheme;
                {module}_set_header X-Forwarded-Host $http_host;
            }}
        }}
    """, LUA_MODULES if features.script else ()), folder)
    process.wait_until(lambda: is_listening(port), "nginx to listen")
    return Proxy(process, port, features.tls, access_log)
