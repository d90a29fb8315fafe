"""The gateway keeps serving when descriptors, the disk, stdout or its clients let it down."""

import errno
import os
import resource
import time
from contextlib import ExitStack

import pytest

from harness import built_with, connect, read_reply, responding, wait_until

REQUEST = b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n"
CROWD = 1000


@pytest.fixture
def clients():
    """`clients(address, count, sent)` opens connections, for no longer than the test."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with ExitStack() as stack:
        def open_many(address, count, sent=b""):
            opened = [stack.enter_context(connect(address)) for _ in range(count)]
            for client in opened:
                client.sendall(sent)
            return opened

        yield open_many
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def serving(**server):
    return {**responding(), "server": {"workers": 2, "watch_config": False, **server}}


def ask(client):
    client.sendall(REQUEST)
    return read_reply(client)


def assert_serves_and_counts_dropped_lines(running):
    assert [running.get().body for _ in range(20)] == [b"ok"] * 20
    wait_until(lambda: running.metric("tidegate_access_log_dropped_total") == 20, "the dropped lines to be counted")


@pytest.mark.skipif(built_with("__ubsan_handle_dynamic_type_cache_miss"), reason="UBSan's vptr check opens a pipe")
def test_with_no_descriptors_left_it_neither_spins_nor_exits(gateway, clients):
    running = gateway(serving(header_timeout="5m"))
    [regular] = clients(running.address, 1)
    assert ask(regular).status == 200
    # An idle client might be closed to make room.
    regular.sendall(REQUEST[:20])
    hard = resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE)[1]
    limit = running.descriptors() + 10
    resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (limit, hard))

    crowd = clients(running.address, 50)
    wait_until(lambda: running.descriptors() >= limit, "the descriptors to run out")
    before = running.cpu_seconds()
    time.sleep(1)  # The span over which CPU use is measured.
    assert running.cpu_seconds() - before < 0.25
    regular.sendall(REQUEST[20:])
    assert read_reply(regular).status == 200

    for client in crowd:
        client.close()
    wait_until(lambda: running.descriptors() < limit - 5, "the descriptors to come back")
    assert running.get().status == 200


def test_a_client_past_max_connections_is_told_so(gateway, clients):
    running = gateway(serving(max_connections=10))
    admitted = clients(running.address, 10)
    assert [ask(client).status for client in admitted] == [200] * 10
    refusal = running.get()
    assert (refusal.status, refusal.reason) == (503, "too_many_connections")
    assert running.admin("GET", "/healthz").status == 200

    admitted[0].close()
    wait_until(lambda: running.get().status == 200, "room for another client")


def test_a_thousand_slow_clients_hold_up_nobody_and_leave_nothing_behind(gateway, clients):
    running = gateway(serving(header_timeout="5m", max_connections=2 * CROWD))
    assert running.get().status == 200
    baseline = running.descriptors()
    crowd = clients(running.address, CROWD, REQUEST[:20])
    wait_until(lambda: running.metric("tidegate_connections_active") >= CROWD, "every client to be accepted")
    assert running.get().status == 200

    for client in crowd[::2]:
        client.sendall(REQUEST[20:])
    assert {read_reply(client).status for client in crowd[::2]} == {200}
    for client in crowd:
        client.close()
    wait_until(lambda: running.descriptors() <= baseline, "the descriptors to come back")


def test_a_thousand_unfinished_heads_time_out(gateway, clients):
    running = gateway(serving(header_timeout="2s", max_connections=2 * CROWD))
    crowd = [clients(running.address, 1, REQUEST[:20])[0] for _ in range(CROWD)]
    assert {(reply.status, reply.reason) for reply in map(read_reply, crowd)} == {(408, "client_timeout")}
    assert running.get().status == 200


def test_a_full_disk_costs_log_lines_and_no_requests(gateway):
    running = gateway({**responding(), "log": {"access": "/dev/full"}})
    assert_serves_and_counts_dropped_lines(running)

    running.reload(responding())
    running.get("/after")
    wait_until(lambda: '"/after"' in running.access_log.read_text(), "logging to resume")


@pytest.mark.parametrize("path, cause", [("/dev/full", errno.ENOSPC), ("access.log", errno.EFBIG)])
def test_an_access_log_that_takes_no_more_is_reported_once(path, cause, gateway, tmp_path):
    largest_file = 1 << 20
    (tmp_path / "access.log").write_bytes(b"\n" * largest_file)
    running = gateway({**responding(), "log": {"access": path}}, wrapper=["prlimit", f"--fsize={largest_file}"])
    # Waiting for each line makes it a write of its own.
    for count in range(1, 6):
        assert running.get().status == 200
        wait_until(lambda: running.metric("tidegate_access_log_dropped_total") == count, "the line to be dropped")
    assert running.stop() == 0

    [warning] = [line for line in running.stderr.splitlines() if "access log" in line]
    assert "warn" in warning.lower() and os.strerror(cause) in warning


def test_a_stdout_whose_reader_left_costs_log_lines_and_no_requests(gateway):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb"):
        running = gateway({**responding(), "log": {"access": "stdout"}}, stdout=writer)
    assert_serves_and_counts_dropped_lines(running)


def test_a_stdout_closed_from_the_start_is_not_mistaken_for_a_socket(gateway, clients):
    running = gateway({**responding(), "log": {"access": "stdout"}}, wrapper=["sh", "-c", 'exec "$@" <&- >&-', "sh"])
    assert [ask(client).body for client in clients(running.address, 5) * 4] == [b"ok"] * 20
    assert os.readlink(f"/proc/{running.process.pid}/fd/1") == "/dev/null"
