"""Varnish, as a peer for cache hits."""

from pathlib import Path

from lab import LOOPBACK, Lab, address, is_listening
from proxy import Features, Proxy

# What a hit would write to the log in shared memory, which has no switch of its own.
LOG_RECORDS = (
    "Begin", "End", "Link", "Timestamp", "Hit", "Filters", "VCL_call", "VCL_return", "VCL_use",
    "ReqStart", "ReqMethod", "ReqURL", "ReqProtocol", "ReqHeader", "ReqUnset", "ReqAcct",
    "RespProtocol", "RespStatus", "RespReason", "RespHeader", "RespUnset",
)
PARAMETERS = (
    "default_ttl=3600", "timeout_idle=620", "listen_depth=4096", "http_gzip_support=off",
    "thread_pools=1",  # It has one core.
    f"vsl_mask={','.join(f'-{record}' for record in LOG_RECORDS)}",
)


def start_proxy(lab: Lab, program: Path, _features: Features, backend_port: int) -> Proxy:
    folder, port = lab.new_folder(), lab.free_port()
    config = folder / "varnish.vcl"
    config.write_text(f"""
        vcl 4.1;
        backend app {{ .host = "{LOOPBACK}"; .port = "{backend_port}"; }}
        # The built-in rules would pass every request with a cookie to the backend.
        sub vcl_recv {{ return (hash); }}
    """)
    process = lab.start_on_proxy_core([
        # No jail, since its users cannot read this folder, and no management port.
        program, "-F", "-j", "none", "-T", "none", "-n", folder / "work", "-a", address(port), "-f", config,
        "-s", "malloc,256m", *(word for parameter in PARAMETERS for word in ("-p", parameter)),
    ], folder)
    process.wait_until(lambda: is_listening(port), "Varnish to listen")
    return Proxy(process, port, False, None)
