"""What a gateway commonly does at once: TLS, a token, a limit per consumer, a header edit and an access log."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing
from http.client import HTTPSConnection

import nginx
import rows
from comparison import Workload, measure
from issuer import Issuer, signed_part
from lab import LOOPBACK, Lab
from load import GRACE_SECONDS
from process import BenchError
from proxy import Features, Proxy
from report import Figure

SUBJECTS = [f"consumer-{number}" for number in range(1000)]


def bad_tokens(lab: Lab, issuer: Issuer) -> dict[str, str]:
    """By what is wrong with each."""
    subject = SUBJECTS[0]
    return {
        "a past expiry": issuer.sign(signed_part(subject, exp=1)),
        "no expiry": issuer.sign(signed_part(subject, exp=None)),
        "another issuer": issuer.sign(signed_part(subject, iss="https://other.example.com/")),
        "another audience": issuer.sign(signed_part(subject, aud="other")),
        "another key's signature": Issuer(lab).sign(signed_part(subject)),
        "the algorithm none": f"{signed_part(subject, 'none')}.",
    }


def require_checks(lab: Lab, name: str, proxy: Proxy, good: str, bad: Mapping[str, str]) -> None:
    """A proxy that left out a check would look cheaper than it is."""
    context = ssl.create_default_context(cafile=lab.certificate.cert)

    def ask(token: str) -> tuple[int, str]:
        with closing(HTTPSConnection(LOOPBACK, proxy.port, timeout=GRACE_SECONDS, context=context)) as connection:
            connection.request("GET", nginx.USER_PATH, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.status, response.read().decode()

    if ask(good) != (200, SUBJECTS[0]):
        raise BenchError(f"{name} did not pass on the subject of a good token")
    for flaw, token in bad.items():
        if (status := ask(token)[0]) != 401:
            raise BenchError(f"{name} answered a token that has {flaw} with status {status}")


def run(lab: Lab, goal: float) -> Iterator[Figure]:
    issuer, file = Issuer(lab), lab.new_folder() / "tokens"
    good, bad = [issuer.sign(signed_part(subject)) for subject in SUBJECTS], bad_tokens(lab, issuer)
    file.write_text("\n".join(good))
    features = Features(tls=True, token_key=issuer.public_key, rate_limit=True, access_log=True)
    proxies = rows.start_proxies(lab, features, nginx.start_backend(lab).port)
    for name, proxy in proxies.items():
        require_checks(lab, name, proxy, good[0], bad)
    # Longer turns, or their 64 handshakes would be a good part of the cost.
    workload = Workload(features, stretch=4, script_arguments=("tokens", file))
    yield from rows.judge(measure(lab, proxies, workload), goal)
