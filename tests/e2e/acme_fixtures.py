"""What the ACME suites share: a real Pebble with its own DNS server, and ways to see what a gateway serves.

Tests import this before pytest loads it as a plugin, so PYTEST_DONT_REWRITE.
"""

# The soak, which is typed, imports this.
# mypy: ignore-errors

import base64
import http.client
import json
import ssl
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timezone

import pytest
from cryptography import x509

from certificates import make_certificate
from discovery_fixtures import skipping_if_unavailable
from echo_backend import Backend, Handler
from harness import PATIENCE, Reply, accepts, connect, responding, run_tool, wait_until
from registries import Server, program

NAME, OTHER = "api.test", "www.test"
ANYWHERE = "127.0.0.1:0"
DAY = 86400


def secure_request(address, ca, method, target, headers=None, body=None):
    context = ssl.create_default_context(cafile=ca)
    with closing(http.client.HTTPSConnection(address, timeout=PATIENCE, context=context)) as link:
        link.request(method, target, body, headers or {})
        reply = link.getresponse()
        return Reply(reply.status, reply.headers, reply.read())


class Dns(Server):
    """Resolves every name to 127.0.0.1."""

    def __init__(self, folder):
        super().__init__(folder)
        self.address = f"127.0.0.1:{self.new_port()}"
        self.command = [
            program("pebble-challtestsrv"), "-dns01", self.address, "-management", f"127.0.0.1:{self.new_port()}",
            "-http01", "", "-https01", "", "-tlsalpn01", "", "-defaultIPv6", ""]

    def is_ready(self):
        return accepts(self.address)


class Pebble(Server):
    """Validates at `tls_address` and `http_address`. Each start forgets all accounts and makes a new root."""

    def __init__(self, folder, lifetime=90 * DAY, reuse_authorizations=False, **settings):
        super().__init__(folder)
        self.certificate = make_certificate(folder, "pebble")
        self.root = folder / "root.pem"
        self.address, self._management = (f"127.0.0.1:{self.new_port()}" for _ in range(2))
        tls_port, http_port = self.new_port(), self.new_port()
        self.tls_address, self.http_address = f"127.0.0.1:{tls_port}", f"127.0.0.1:{http_port}"
        self.directory = f"https://{self.address}/dir"
        (folder / "pebble.json").write_text(json.dumps({"pebble": {
            "listenAddress": self.address, "managementListenAddress": self._management,
            "certificate": str(self.certificate.cert), "privateKey": str(self.certificate.key),
            "tlsPort": tls_port, "httpPort": http_port, "certificateValidityPeriod": lifetime, **settings}}))
        dns = Dns(folder)
        self.command = [
            "env", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=30",
            f"PEBBLE_AUTHZREUSE={100 if reuse_authorizations else 0}",
            program("pebble"), "-config", "pebble.json", "-strict", "-dnsserver", dns.address]
        self._cleanup.enter_context(dns)

    def is_ready(self):
        self.root.write_bytes(secure_request(self._management, self.certificate.cert, "GET", "/roots/0").body)
        return accepts(self.address)

    @property
    def log(self):
        return (self.folder / "env.log").read_text()

    def orders(self):
        return self.log.count("Added order")

    def accounts(self):
        return self.log.count("accounts in memory")

    def config(self, *names, **acme):
        """Has a TLS listener where Pebble validates. The storage lies beside the config file."""
        return {
            **responding(),
            "acme": {"directory": self.directory, "tls": {"ca": str(self.certificate.cert)}, "agree_to_terms": True,
                     "storage": "acme", **acme},
            "listeners": [{"address": self.tls_address, "tls": {"acme": list(names or [NAME])}}],
        }


@pytest.fixture
def start_pebble(tmp_path_factory):
    with skipping_if_unavailable(), ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Pebble(tmp_path_factory.mktemp("pebble"), **settings))


@pytest.fixture
def pebble(start_pebble):
    return start_pebble()


class FrontHandler(Handler):
    def answer(self):
        front, body = self.server, self.read_body()
        if self.path.startswith("/advice/"):
            window = front.advise(self.path.removeprefix("/advice/"))
            start, end = (datetime.fromtimestamp(each, timezone.utc).isoformat() for each in window)
            return self.send(200, {"Retry-After": "3600"}, {"suggestedWindow": {"start": start, "end": end}})
        if self.path == "/order-plz":
            front.orders.append(json.loads(base64.urlsafe_b64decode(json.loads(body)["payload"] + "==")))
            if front.limit is not None:
                headers = {"Content-Type": "application/problem+json", **front.limit}
                return self.send(429, headers, {"type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many"})
        # Pebble builds its URLs from Host, so they all lead back here.
        reply = secure_request(
            front.pebble.address, front.pebble.certificate.cert, self.command, self.path, dict(self.headers), body)
        if self.path == "/dir" and front.advise:
            return self.send(200, {}, {**reply.json(), "renewalInfo": f"https://{front.address}/advice"})
        self.send(reply.status, reply.headers, reply.body)

    def send(self, status, headers, body):
        if isinstance(body, dict):
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST = answer


class Front(Backend):
    """Adds what Pebble lacks. `advise` gives a certificate id's renewal window, and `limit` a 429's headers."""

    def __init__(self, pebble, advise=None, limit=None):
        self.pebble, self.advise, self.limit = pebble, advise, limit
        self.orders = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(pebble.certificate.cert, pebble.certificate.key)
        super().__init__()
        self.directory = f"https://{self.address}/dir"

    def finish_request(self, client, address):
        # A gateway that stops may leave in the middle of an exchange.
        with suppress(ssl.SSLEOFError), self._tls.wrap_socket(client, server_side=True) as secured:
            FrontHandler(secured, address, self)


def state(running, name=NAME):
    return next(each for each in running.status()["acme"]["certificates"] if each["name"] == name)


def wait_for(running, field, name=NAME):
    """Waits until this field of the name's status is set, and gives that status."""
    return wait_until(lambda: (found := state(running, name))[field] and found, f"`{field}` of {name}")


def metric(running, what, name=NAME, **labels):
    return running.metric(f"tidegate_acme_{what}", name=name, **labels)


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def handshake(connection, name=NAME):
    """Verifies nothing, as a certificate may be short-lived or a stand-in."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(connection, server_hostname=name)


def certificate_of(secured):
    return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True))


def served(running, name=NAME):
    """The certificate that a new connection gets, or None if the handshake fails."""
    try:
        with handshake(connect(running.address), name) as secured:
            return certificate_of(secured)
    except (ssl.SSLError, ConnectionResetError):
        return None


def wait_for_certificate(running, name=NAME):
    """Gives the name's own certificate once it is served."""
    wait_for(running, "expires", name)
    return wait_until(lambda: (found := served(running, name)) and is_issued_for(found, name) and found, name)


def is_issued_for(certificate, name):
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return "Pebble" in certificate.issuer.rfc4514_string() and list(names) == [x509.DNSName(name)]


def fetch(running, pebble, *options, name=NAME):
    """Gives the body that curl gets while it trusts only Pebble's root."""
    return run_tool(
        "curl", "--disable", "--silent", "--show-error", "--fail", "--cacert", pebble.root,
        "--connect-to", f"::{running.address}", *options, f"https://{name}/").stdout


def record(storage, name=f"{NAME}.pem"):
    """Waits for a file in the one authority's subfolder."""
    [path] = wait_until(lambda: list(storage.glob(f"*/{name}")), f"{name} in the storage")
    return path


def stored(storage, name=NAME):
    return x509.load_pem_x509_certificate(record(storage, f"{name}.pem").read_bytes())
