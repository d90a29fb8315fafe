"""Reloads and a dying backend fail no request under wrk and h2load."""

from pathlib import Path

import pytest

from certificates import tls_listener
from harness import one_route_to, wait_until
from wrk_load import CONNECTIONS, assert_none_failed, served, start_wrk, wait_for_more

ESTABLISHED = "01"


def edited(edit, *endpoints, **upstream):
    """Consecutive edits differ, so that no reload can be skipped."""
    config = one_route_to(*endpoints, timeouts={"response": f"{60 + edit % 2}s"}, **upstream)
    return {**config, "log": {"access": "off"}}


def clients_of(running):
    """wrk reconnects silently after an orderly close, so the kernel's table is the witness."""
    port = int(running.address.rpartition(":")[2])
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {fields[2] for fields in sockets if fields[1] == f"0100007F:{port:04X}" and fields[3] == ESTABLISHED}


def test_twenty_reloads_under_wrk_fail_no_request_and_close_no_connection(gateway, fast_backend, spawn):
    backends = [fast_backend(), fast_backend()]
    running = gateway(edited(0, backends[0].address))
    generation = running.status()["generation"]
    wrk = start_wrk(spawn, running)
    clients = wait_until(lambda: found if len(found := clients_of(running)) == CONNECTIONS else None, "wrk to connect")
    for edit in range(1, 21):
        running.reload(edited(edit, backends[edit % 2].address))
        wait_for_more(running, 300, wrk)

    # The table is no snapshot: one reading can miss a socket while others come and go.
    wait_until(lambda: clients_of(running) == clients, "wrk's first connections to show", seconds=2)
    assert_none_failed(wrk)
    assert running.status()["generation"] == generation + 20
    assert all(map(served, backends))


def test_killing_one_of_three_backends_under_wrk_fails_no_request(gateway, fast_backend, spawn):
    backends = [fast_backend() for _ in range(3)]
    running = gateway(edited(0, *(each.address for each in backends)))
    wrk = start_wrk(spawn, running)
    victim = backends[0]
    assert served(victim)
    victim.kill()
    wait_until(lambda: running.metric("tidegate_endpoint_available", endpoint=victim.address) == 0, "the ejection")
    wait_for_more(running, 2000, wrk)

    assert_none_failed(wrk)
    assert running.metric("tidegate_retries_total") > 0
    assert running.metric("tidegate_endpoint_available") == 2


@pytest.mark.parametrize("count, size, scheme, protocol", [
    (100_000, 2, "http", "http2"), (10_000, 2, "https", "http1"),
    (300, 1 << 20, "http", "http1"), (300, 1 << 20, "https", "http1"),
])
def test_h2load_completes_while_reloads_run(
    count, size, scheme, protocol, gateway, fast_backend, backend, certificate, spawn,
):
    endpoint = (fast_backend() if size == len("ok") else backend).address
    listeners = {"listeners": [tls_listener(certificate)]} if scheme == "https" else {}
    running = gateway(edited(0, endpoint, protocol=protocol) | listeners)
    h2load = spawn("h2load", "-c4", "-m32", f"-n{count}", f"{scheme}://{running.address}/?bytes={size}")
    edit = 0
    while h2load.poll() is None:
        edit += 1
        running.reload(edited(edit, endpoint, protocol=protocol) | listeners)
        wait_for_more(running, count // 50, h2load)

    report = h2load.communicate()[0]
    assert edit > 1
    assert "Application protocol: h2" in report
    assert f"{count} succeeded, 0 failed, 0 errored, 0 timeout" in report, report
    assert f"status codes: {count} 2xx" in report, report
    assert f"({count * size}) data" in report, report
