"""Certificates and revocation lists made by openssl."""

import http.client
import ssl
import time

import pytest

from certificates import Authority, tls_listener
from harness import connect, one_route_to, read_reply, tidegate, wait_until

CART = "spiffe://corp/ns/shop/sa/Cart"


class Visitor:
    def __init__(self, certificate=None, version=ssl.TLSVersion.TLSv1_3):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname, self.context.verify_mode = False, ssl.CERT_NONE
        self.context.maximum_version = version
        if certificate:
            self.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.session, self.resumed = None, False

    def open(self, running):
        return self.context.wrap_socket(connect(running.address), session=self.session)

    def ask(self, connection):
        connection.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nX-Caller: forged\r\n\r\n")
        reply = read_reply(connection)
        self.session, self.resumed = connection.session, connection.session_reused
        return reply.json()["headers"].get("x-caller") if reply.status == 200 else reply.status

    def visit(self, running):
        try:
            with self.open(running) as connection:
                return self.ask(connection)
        except (ssl.SSLError, ConnectionError):
            return "refused"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def config(authority, certificate, backend):
    return lambda client_cert=None, **tls: {
        **one_route_to(backend.address),
        "listeners": [tls_listener(certificate, **{"client_ca": str(authority.ca), "crl": str(authority.crl), **tls})],
        "consumers": {"acme": {"plan": "pro", "certificates": [CART, "Acme.example"]}},
        "filters": [{"client_cert": client_cert or {}}, {"request_headers": {"set": {"X-Caller": "{consumer}"}}}],
    }


def test_any_name_of_a_certificate_finds_its_consumer(gateway, config, authority, tmp_path):
    running = gateway(config(client_auth="optional"))
    for certificate, wanted in [
        (authority.issue("a", f"URI:{CART}"), "acme"),
        (authority.issue("b", "DNS:other.example", "DNS:ACME.example"), "acme"),
        (authority.issue("acme.example"), "acme"),
        (authority.issue("acme"), "cert:acme"),
        (authority.issue("c", f"URI:{CART.lower()}"), f"cert:{CART.lower()}"),
        (Authority(tmp_path, "other").issue("acme.example"), "refused"),
        (None, 401),
    ]:
        assert Visitor(certificate).visit(running) == wanted


def test_allow_takes_consumers_and_other_certificates(gateway, config, authority):
    running = gateway(config({"allow": ["acme", "cert:Guest"]}))
    visits = [Visitor(authority.issue(name)).visit(running) for name in ("acme.example", "guest", "acme")]
    assert visits == ["acme", "cert:guest", 403]
    assert Visitor().visit(running) == "refused"


@pytest.mark.parametrize("client_auth", ["required", "optional"])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_a_revoked_certificate_neither_resumes_nor_stays_connected(gateway, config, authority, version, client_auth):
    running = gateway(config(client_auth=client_auth))
    stolen = authority.issue("stolen", f"URI:{CART}")
    thief, honest = Visitor(stolen, version), Visitor(authority.issue("honest"), version)
    assert [thief.visit(running), thief.visit(running), thief.resumed] == ["acme", "acme", True]
    with thief.open(running) as stolen_connection, honest.open(running) as honest_connection:
        assert [thief.ask(stolen_connection), honest.ask(honest_connection)] == ["acme", "cert:honest"]
        authority.revoke(stolen)
        running.reload()
        assert thief.visit(running) == "refused"
        with pytest.raises((ssl.SSLError, ConnectionError, http.client.HTTPException)):
            thief.ask(stolen_connection)
        # The handshake comes first, to clear the thief's error, which Python 3.13 leaves in OpenSSL's queue.
        assert honest.visit(running) == honest.ask(honest_connection) == "cert:honest"


@pytest.mark.parametrize("form", ["der", "crlf", "bom"])
def test_a_list_is_read_as_people_save_it(gateway, config, authority, form):
    stolen = authority.issue("stolen")
    authority.revoke(stolen)
    pem = authority.crl.read_bytes()
    authority.openssl("crl", "-in", "ca.crl", "-outform", "DER", "-out", "der")
    authority.crl.write_bytes({
        "der": (authority.folder / "der").read_bytes(), "crlf": pem.replace(b"\n", b"\r\n").strip(),
        "bom": b"\xef\xbb\xbf" + pem}[form])
    running = gateway(config())
    assert [Visitor(each).visit(running) for each in (stolen, authority.issue("honest"))] == ["refused", "cert:honest"]
    wait_until(lambda: "certificate revoked" in running.stderr, "the cause in the log")
    expiry = running.metric("tidegate_crl_expiry_timestamp_seconds")
    assert expiry == pytest.approx(time.time() + 30 * 86400, abs=3600)


def test_check_refuses_a_file_that_is_no_list(config, config_file, authority):
    result = tidegate("check", "-c", config_file(config(crl=str(authority.ca))))
    assert result.returncode != 0 and "revocation list" in result.stderr
