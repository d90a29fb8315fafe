"""Requests to a gateway that follows a cluster, and so changes a moment after the cluster does."""

import socket
import ssl
from contextlib import suppress

import pytest

from harness import PATIENCE, read_reply, wait_until

SITE = {"Host": "site.test"}


def wait_for_reply(ask, holds, what):
    """Asks until the reply is as wanted, which may first take a socket to be bound."""
    last = None

    def is_wanted():
        nonlocal last
        try:
            last = ask()
        except OSError as error:
            last = error
            return False
        return holds(last)

    with suppress(TimeoutError):
        wait_until(is_wanted, what)
        return last
    pytest.fail(f"waited in vain for {what}, and last got {last!r}")


def wait_for_backend(running, target, backend, headers=None):
    """Gives what the backend saw."""
    return wait_for_reply(
        lambda: running.get(target, headers),
        lambda reply: reply.status == 200 and f'"{backend.address}"'.encode() in reply.body,
        f"{target} to reach {backend.address}").json()


def wait_for_refusal(running, target, reason, headers=None):
    return wait_for_reply(lambda: running.get(target, headers), lambda reply: reply.reason == reason, reason)


def get_over_tls(running, target, certificate, name="site.test", client_certificate=None):
    """Fails unless the gateway shows this certificate."""
    context = ssl.create_default_context(cafile=certificate.cert)
    if client_certificate:
        context.load_cert_chain(client_certificate.cert, client_certificate.key)
    with socket.create_connection((running.host, 8443), PATIENCE) as plain:
        with context.wrap_socket(plain, server_hostname=name) as client:
            client.sendall(f"GET {target} HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
            return read_reply(client)


def wait_for_certificate(running, target, certificate):
    return wait_for_reply(
        lambda: get_over_tls(running, target, certificate), lambda reply: reply.status == 200, "a reply over TLS")
