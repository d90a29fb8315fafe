"""Load that goes on while a test changes things."""

import re
import signal

from harness import PATIENCE, wait_until

CONNECTIONS = 32


def served(running):
    return sum(running.series("tidegate_requests_total"))


def wait_for_more(running, count, load):
    goal = served(running) + count
    wait_until(lambda: load.poll() is not None or served(running) >= goal, f"{count} more requests")


def start_wrk(spawn, running, target="", connections=CONNECTIONS):
    wrk = spawn("wrk", "-t1", f"-c{connections}", "-d10m", "--timeout", f"{PATIENCE:.0f}s", running.url + target)
    wait_for_more(running, 500, wrk)
    return wrk


def assert_none_failed(wrk):
    wrk.send_signal(signal.SIGINT)
    report = wrk.communicate(timeout=PATIENCE)[0]
    assert re.search(r"[1-9]\d* requests in", report), report
    assert "Socket errors" not in report and "Non-2xx" not in report, report
