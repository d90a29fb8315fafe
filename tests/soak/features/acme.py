"""A certificate from pebble that is renewed every few seconds, while pebble rejects nonces and hangs."""

# mypy: allow-untyped-calls

import ssl
import time

from acme_fixtures import NAME, Pebble, certificate_of, handshake, is_issued_for, state
from calls import ask
from feature import Feature
from harness import connect
from outcomes import expect
from site_plan import Config, poll, route
from traffic import Check

LIFETIME_SECONDS = 6


class Acme(Feature):
    def prepare(self) -> None:
        self.pebble = self.site.cleanup.enter_context(Pebble(self.site.subfolder("pebble"), LIFETIME_SECONDS))
        self.site.lasting.append(self.pebble.address)
        # A hang of pebble can outlast so short a certificate, so its issuer and name are checked by hand.
        self.trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.trusting.check_hostname, self.trusting.verify_mode = False, ssl.CERT_NONE

    def config(self, edit: int) -> Config:
        config: Config = self.pebble.config() | {"routes": [route("issued")]}
        return config

    def await_start(self) -> None:
        poll(lambda: bool(state(self.site.gateway)["expires"]), "the first certificate")

    def serial_number(self) -> int:
        with handshake(connect(self.pebble.tls_address)) as secured:
            certificate = certificate_of(secured)
        expect(is_issued_for(certificate, NAME), True, f"whether pebble issued {certificate} for {NAME}")
        return int(certificate.serial_number)

    def visit(self) -> None:
        ask(self.pebble.tls_address, "/issued", method="POST", tls=self.trusting, name=NAME).served()

    def renewal(self) -> None:
        old = self.serial_number()
        self.pebble.freeze()
        time.sleep(1)
        self.pebble.freeze(False)
        poll(lambda: self.serial_number() != old, "a renewal")

    def checks(self) -> list[Check]:
        return [Check("requests", self.visit), Check("renewals", self.renewal, pause=2.5)]
