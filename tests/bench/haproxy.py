"""HAProxy, as a peer."""

import json
from pathlib import Path

from lab import Lab, address, is_listening
from proxy import CIPHER_SUITE, TOKEN_AUDIENCE, TOKEN_ISSUER, UNREACHABLE_RATE, Features, Proxy

# As close as HAProxy comes to the fields of Tidegate's access log.
LOG_FIELDS = {
    "time": "%tr", "request_id": "%rt", "listener": "%fp", "client": "%ci", "method": "%HM",
    "host": "%[capture.req.hdr(0),json(utf8s)]", "target": "%[capture.req.uri,json(utf8s)]", "protocol": "%HV",
    "status": "%ST", "bytes_in": "%U", "bytes_out": "%B", "duration_ms": "%Ta", "route": "%f", "upstream": "%b",
    "endpoint": "%si:%sp", "upstream_ms": "%Tr", "user_agent": "%[capture.req.hdr(1),json(utf8s)]",
}

SCRIPT = """
core.register_action("copy_language", {"http-req"}, function(txn)
    txn.http:req_set_header("X-Language", txn.f:req_fhdr("Accept-Language"))
end)
"""


def token_rules(key: Path) -> list[str]:
    refuse = "http-request deny deny_status 401 unless"
    return [
        "http-request set-var(txn.token) http_auth_bearer",
        f"{refuse} {{ var(txn.token),jwt_header_query('$.alg') -m str RS256 }}",
        f"{refuse} {{ var(txn.token),jwt_payload_query('$.iss') -m str {TOKEN_ISSUER} }}",
        f"{refuse} {{ var(txn.token),jwt_payload_query('$.aud') -m str {TOKEN_AUDIENCE} }}",
        f"{refuse} {{ var(txn.token),jwt_verify(RS256,{key}) -m int 1 }}",
        "http-request set-var(txn.now) date",
        f"{refuse} {{ var(txn.token),jwt_payload_query('$.exp','int'),sub(txn.now) -m int gt 0 }}",
        "http-request set-var(txn.subject) var(txn.token),jwt_payload_query('$.sub')",
        "http-request set-header X-User %[var(txn.subject)]",
    ]


def start_proxy(lab: Lab, program: Path, features: Features, backend_port: int) -> Proxy:
    folder, port = lab.new_folder(), lab.free_port()
    bind = f"bind {address(port)} backlog 4096"
    server = f"server app {address(backend_port)}"
    global_lines = ["nbthread 1", f"maxconn {features.max_connections}"]
    if features.tls:
        bind += f" ssl crt {lab.certificate.bundle} alpn {'h2,' if features.http2 else ''}http/1.1"
        # Sessions resume by tickets, so a cache would only add work.
        global_lines += [f"ssl-default-bind-ciphersuites {CIPHER_SUITE}", "tune.ssl.cachesize 0"]
    elif features.http2:
        bind += " proto h2"
    if features.grpc:
        server += " proto h2"
    proxy_lines = [
        "mode http", bind, server, "http-reuse always",
        "timeout connect 2s", "timeout client 620s", "timeout server 60s",
        # Each saves a packet or a system call on a new connection.
        "option tcp-smart-accept", "option tcp-smart-connect",
        "option forwardfor",
        f"http-request set-header X-Forwarded-Proto {'https' if features.tls else 'http'}",
        "http-request set-header X-Forwarded-Host %[req.hdr(host)]",
    ]
    log_fields = dict(LOG_FIELDS)
    if features.token_key:
        proxy_lines += token_rules(features.token_key)
        log_fields["consumer"] = "%[var(txn.subject),json(utf8s)]"
    if features.rate_limit:
        key_type, key = ("string", "var(txn.subject)") if features.token_key else ("ip", "src")
        proxy_lines += [
            f"stick-table type {key_type} size 1m expire 10s store http_req_rate(1s)",
            f"http-request track-sc0 {key}",
            f"http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {UNREACHABLE_RATE} }}",
        ]
    if features.access_log:
        log_format = json.dumps(log_fields, separators=(",", ":"))
        proxy_lines += [
            "log stdout len 4096 format raw local0", f"log-format '{log_format}'",
            "capture request header Host len 128", "capture request header User-Agent len 256",
        ]
    if features.script:
        (folder / "script.lua").write_text(SCRIPT)
        global_lines.append(f"lua-load-per-thread {folder}/script.lua")
        proxy_lines.append("http-request lua.copy_language")
    if features.large_bodies or features.uploads:
        global_lines.append("tune.pipesize 1048576")
        proxy_lines.append("option splice-request" if features.uploads else "option splice-response")

    config = folder / "haproxy.cfg"
    config.write_text("\n".join(["global", *global_lines, "listen all", *proxy_lines, ""]))
    process = lab.start_on_proxy_core([program, "-db", "-f", config], folder)
    process.wait_until(lambda: is_listening(port), "HAProxy to listen")
    return Proxy(process, port, features.tls, process.stdout if features.access_log else None)
