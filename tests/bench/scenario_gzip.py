"""Proxying and compressing JSON: the CPU and the size, beside nginx's gzip at its default level."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace

import contenders
import documents
import nginx
from comparison import Workload, against_best_peer, measure, median_cpu, print_turns
from lab import Lab
from load import fetch
from process import BenchError
from proxy import Features, Proxy
from report import KIB, Figure, at_most

DECODERS = {"gzip": "gzip", "zstd": "zstd", "br": "brotli"}


def encoded_size(name: str, proxy: Proxy, path: str, encoding: str, original: bytes) -> int:
    """A proxy that left the reply as it was would look cheaper than it is."""
    headers, body = fetch(proxy.port, path)
    if headers["Content-Encoding"] != encoding:
        raise BenchError(f"{name} answered with the encoding {headers['Content-Encoding']}, not {encoding}")
    if subprocess.check_output([DECODERS[encoding], "--decompress", "--stdout"], input=body) != original:
        raise BenchError(f"the reply of {name} does not decode to the original")
    return len(body)


def cost(lab: Lab, backend: nginx.Backend, kib: int) -> Iterator[Figure]:
    original = documents.orders(kib * KIB)
    path = backend.serve_json(original)
    # Without large_bodies: beside gzip's own state, large buffers only add to nginx's cost.
    features = Features(encoding="gzip")
    proxies = contenders.start_all(lab, features, backend.port)
    # The load accepts every encoding, so each has a gateway that offers no other.
    others = {f"tidegate, {encoding}": encoding for encoding in ("zstd", "br") if "tidegate" in proxies}
    for name, encoding in others.items():
        proxies[name] = contenders.start(lab, "tidegate", replace(features, encoding=encoding), backend.port)
    sizes = {
        name: encoded_size(name, proxy, path, others.get(name, "gzip"), original) for name, proxy in proxies.items()
    }

    results = measure(lab, proxies, Workload(path=path, connections=16))
    print(f"{kib} KiB:\n")
    print_turns(results, "tidegate")
    for name, turns in results.items():
        yield Figure(f"{kib} KiB through {name}", f"{sizes[name]:,} bytes for {median_cpu(turns):,.0f} µs")
    gzipped = {name: turns for name, turns in results.items() if name not in others}
    yield from against_best_peer(gzipped, 1, f"gzip of {kib} KiB")
    peer_sizes = [sizes[name] for name in gzipped if name != "tidegate"]
    if peer_sizes and "tidegate" in sizes:
        yield at_most(f"Size of {kib} KiB in gzip, against nginx's", sizes["tidegate"], min(peer_sizes), "bytes")


def run(lab: Lab) -> Iterator[Figure]:
    backend = nginx.start_backend(lab)
    for kib in (10, 100):
        yield from cost(lab, backend, kib)
