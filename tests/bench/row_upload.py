"""A request body of 1 MiB, and a small reply."""

import os
import select
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection

import nginx
import rows
from comparison import Workload, measure
from lab import LOOPBACK, Lab
from load import GRACE_SECONDS
from process import BenchError
from proxy import Features, Proxy
from report import MIB, Figure

PAUSE_SECONDS = 0.2


def require_whole_body(name: str, proxy: Proxy, body: bytes) -> None:
    """An early reply would spare the proxy the rest of the body."""
    with closing(HTTPConnection(LOOPBACK, proxy.port, timeout=GRACE_SECONDS)) as connection:
        connection.request("POST", nginx.SMALL_PATH, body[:-1], {"Content-Length": str(len(body))})
        if select.select([connection.sock], [], [], PAUSE_SECONDS)[0]:
            raise BenchError(f"{name} answered before the last byte of an upload")
        connection.send(body[-1:])
        if connection.getresponse().read() != nginx.SMALL_REPLY.encode():
            raise BenchError(f"{name} did not give the backend's reply to an upload")


def run(lab: Lab, goal: float) -> Iterator[Figure]:
    body, file = os.urandom(MIB), lab.new_folder() / "body"
    file.write_bytes(body)
    workload = Workload(Features(uploads=True), connections=16, script_arguments=("upload", file))
    proxies = rows.start_proxies(lab, workload.features, nginx.start_upload_backend(lab))
    for name, proxy in proxies.items():
        require_whole_body(name, proxy, body)
    yield from rows.judge(measure(lab, proxies, workload), goal)
