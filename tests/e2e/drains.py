"""A request that outlasts the start of a drain."""

from harness import connect, wait_until


def held_request(running, backend):
    client = connect(running.address)
    client.sendall(b"GET /?hold HTTP/1.1\r\nHost: site.test\r\n\r\n")
    wait_until(lambda: backend.requests, "the request to reach the backend")
    return client


def begin_drain(running, number):
    running.process.send_signal(number)
    wait_until(lambda: running.admin("GET", "/readyz").status == 503, "the drain to begin")
