"""Certificates from a real Pebble."""

import re
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from cryptography import x509

from acme_fixtures import (
    ANYWHERE, DAY, NAME, OTHER, Front, certificate_of, fetch, handshake, is_issued_for, metric, record,
    seconds, served, state, stored, wait_for, wait_for_certificate)
from certificates import Authority, make_certificate, tls_listener
from harness import PATIENCE, base64url, connect, read_reply, request, wait_until
from wrk_load import assert_none_failed, start_wrk, wait_for_more

pytest_plugins = ["acme_fixtures"]


def certificate_id(certificate):
    """As in RFC 9773, 4.1. DER gives a serial whose top bit is set a leading zero."""
    issuer = certificate.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    serial = certificate.serial_number
    return f"{base64url(issuer)}.{base64url(serial.to_bytes(serial.bit_length() // 8 + 1, 'big'))}"


def ask(connection):
    connection.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    return read_reply(connection).status


def test_tls_alpn_01_fills_an_empty_folder_that_only_the_user_can_read(pebble, gateway, tmp_path):
    running = gateway(pebble.config(email="ops@example.test"), wrapper=["sh", "-c", 'umask 0 && exec "$@"', "sh"])
    certificate = wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert certificate.public_key().curve.name == "secp256r1"

    storage = tmp_path / "acme"
    assert stored(storage) == certificate
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (
        storage, record(storage).parent, *(record(storage, each) for each in ("_account.key", "*.pem", "*.json")))}
    assert list(modes.values()) == [0o700, 0o700, 0o600, 0o600, 0o600], modes

    status = wait_for(running, "issued")
    expires, next_order = seconds(status["expires"]), seconds(status["next_order"])
    assert running.status()["acme"]["directory"] == pebble.directory
    assert [status[each] for each in ("issued", "failed", "error", "storage_error")] == [1, 0, None, None]
    assert status["expires"].startswith(certificate.not_valid_after.isoformat())
    assert expires - next_order == pytest.approx(30 * DAY, abs=2)
    assert metric(running, "expiry_timestamp_seconds") == expires
    assert metric(running, "next_order_timestamp_seconds") == pytest.approx(next_order, abs=1)
    assert metric(running, "failing") == 0
    assert metric(running, "orders_total", result="success") == 1
    assert metric(running, "orders_total", result="failure") == 0


def test_a_listener_that_demands_client_certificates_answers_tls_alpn_01(pebble, gateway, tmp_path):
    clients, config = Authority(tmp_path), pebble.config()
    config["listeners"][0]["tls"]["client_ca"] = str(clients.ca)
    running = gateway(config)
    wait_for_certificate(running)
    client = clients.issue("client")
    assert fetch(running, pebble, "--cert", client, "--key", client.with_suffix(".key")) == "ok"
    with handshake(connect(running.address)) as stranger, pytest.raises(OSError):
        ask(stranger)


def test_http_01_is_answered_ahead_of_routes_and_filters(pebble, gateway):
    config = pebble.config(challenges=["http-01"])
    config["listeners"] = [{"address": ANYWHERE, "tls": {"acme": [NAME]}}, {"address": pebble.http_address}]
    config["consumers"] = {"partner": {"api_keys": ["key"]}}
    config["routes"][0]["filters"] = ["api_key"]
    running = gateway(config)
    wait_for_certificate(running)
    assert fetch(running, pebble, "--header", "X-API-Key: key") == "ok"

    [closed] = set(re.findall(r"Attempting to validate w/ HTTP: http://[^/]+(\S+)", pebble.log))
    for target in (closed, "/.well-known/acme-challenge/other"):
        def get(**headers):
            return request(pebble.http_address, "GET", target, {"Host": NAME, **headers})

        wait_until(lambda: get().status == 401, f"the filter to see {target}")
        assert get(**{"X-API-Key": "key"}).body == b"ok"


@pytest.mark.parametrize("first", ["tls-alpn-01", "http-01"])
def test_the_other_challenge_is_tried_at_once(pebble, gateway, first):
    if first == "tls-alpn-01":
        config, secure, plain = pebble.config(), ANYWHERE, pebble.http_address
    else:
        config, secure, plain = pebble.config(challenges=["http-01", "tls-alpn-01"]), pebble.tls_address, ANYWHERE
    running = gateway({**config, "listeners": [{"address": secure, "tls": {"acme": [NAME]}}, {"address": plain}]})
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert re.findall(r"set (\w+) by completed challenge", pebble.log) == ["INVALID", "VALID"]
    assert wait_for(running, "issued")["error"] is None


@pytest.mark.parametrize("edited", [False, True], ids=["as written", "bom, crlf and no last newline"])
def test_a_restart_serves_the_stored_certificate_from_the_first_handshake(pebble, gateway, tmp_path, edited):
    first = gateway(pebble.config())
    certificate = wait_for_certificate(first)
    path = record(tmp_path / "acme")
    assert first.stop() == 0
    if edited:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").strip())

    def connected():
        with suppress(ConnectionRefusedError):
            return connect(pebble.tls_address)

    def first_certificate():
        with handshake(wait_until(connected, "the listener")) as secured:
            return certificate_of(secured)

    with ThreadPoolExecutor() as pool:
        early = pool.submit(first_certificate)
        running = gateway(pebble.config(NAME, OTHER))
        assert early.result() == certificate
    # An order for the stored name would have been placed by the time that the new one is through.
    wait_for_certificate(running, OTHER)
    assert (pebble.orders(), pebble.accounts(), served(running)) == (2, 1, certificate)
    assert fetch(running, pebble) == "ok"


def test_a_renewal_under_load_fails_no_request(start_pebble, gateway, spawn):
    pebble = start_pebble(lifetime=6, reuse_authorizations=True)
    running = gateway({**pebble.config(), "log": {"access": "off"}})
    wait_for_certificate(running)
    generation = running.status()["generation"]
    running.url = f"https://{running.address}"
    wrk = start_wrk(spawn, running, connections=2)
    with handshake(connect(running.address)) as kept:
        old = certificate_of(kept)

        def renewed():
            with handshake(connect(running.address)) as fresh:
                assert [ask(kept), ask(fresh)] == [200, 200]
                return (found := certificate_of(fresh)) != old and found

        new = wait_until(renewed, "a renewal")
        wait_for_more(running, 500, wrk)
        assert ask(kept) == 200
    assert_none_failed(wrk)
    assert is_issued_for(new, NAME) and new.not_valid_after > old.not_valid_after
    assert (running.status()["generation"], state(running)["failed"]) == (generation, 0)


def test_renewal_follows_the_advice_and_names_what_it_replaces(start_pebble, gateway):
    # Without advice the renewal would come after the tests' patience has run out.
    pebble, asked, now = start_pebble(lifetime=60), [], time.time()
    first_seen = threading.Event()

    def advise(certificate):
        asked.append(certificate)
        first_seen.wait(PATIENCE)
        return (now - 7200, now - 3600) if certificate == asked[0] else (now + DAY, now + 2 * DAY)

    with Front(pebble, advise) as front:
        running = gateway(pebble.config(directory=front.directory))
        old = wait_for_certificate(running)
        first_seen.set()
        new = wait_until(lambda: (found := served(running)) != old and found, "a renewal")
        wait_until(lambda: certificate_id(new) in asked, "a question about the new certificate")
        assert list(dict.fromkeys(asked)) == [certificate_id(old), certificate_id(new)]
        # A bad nonce repeats a request.
        assert list(dict.fromkeys(order.get("replaces") for order in front.orders)) == [None, certificate_id(old)]
        # Advice reaches neither into the first twentieth nor into the last.
        assert (new.not_valid_before - old.not_valid_before).total_seconds() >= 2
        wait_until(lambda: 2 < seconds((found := state(running))["expires"]) - seconds(found["next_order"]) < 4,
                   "an order that is due before the last twentieth")


def test_the_advised_window_sets_the_next_order_and_survives_a_restart(pebble, gateway, tmp_path):
    start = time.time() + 10 * DAY
    with Front(pebble, lambda _: (start, start + DAY)) as front:
        config = pebble.config(directory=front.directory)
        running = gateway(config)

        def follows_advice():
            return start <= seconds(state(running)["next_order"]) <= start + DAY

        wait_until(follows_advice, "an order that is due in the window")
        # A stop does not wait for advice to be stored, as the next process can ask again.
        schedule = record(tmp_path / "acme", f"{NAME}.json")
        wait_until(lambda: "window_start" in schedule.read_text(), "advice in the storage")
        assert running.stop() == 0
    running = gateway(config)
    wait_until(follows_advice, "the stored advice")
    assert pebble.orders() == 1


@pytest.mark.parametrize("mistake", ["missing", "wrong"])
def test_external_account_binding_needs_the_right_key(start_pebble, gateway, mistake):
    # Its base64 has the characters in which the two alphabets differ.
    key = base64url(b"\xfb\xff\xfe" + bytes(range(29)))
    pebble = start_pebble(externalAccountBindingRequired=True, externalAccountMACKeys={"team": key})
    eab = {"eab": {"key_id": "team", "key": base64url(bytes(32))}} if mistake == "wrong" else {}
    running = gateway(pebble.config(**eab))
    assert re.search("external ?account", wait_for(running, "error")["error"], re.I)
    assert (served(running), pebble.accounts()) == (None, 0)

    running.reload(pebble.config(eab={"key_id": "team", "key": key}))
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert key not in running.stderr + str(running.status())


def test_files_serve_until_there_is_a_certificate_and_for_other_names(pebble, gateway, tmp_path):
    files = [make_certificate(tmp_path, name) for name in (NAME, OTHER)]
    stand_in, other = (x509.load_pem_x509_certificate(each.cert.read_bytes()) for each in files)
    config = pebble.config()
    config["listeners"][0]["tls"] |= tls_listener(*files)["tls"]
    pebble.freeze()
    running = gateway(config)
    assert served(running) == stand_in
    pebble.freeze(False)
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert [served(running, OTHER), served(running, "unknown.test")] == [other, stand_in]


def test_a_reload_adds_and_removes_names(pebble, gateway):
    running = gateway(pebble.config(NAME))
    first = wait_for_certificate(running)
    running.reload(pebble.config(NAME, OTHER))
    second = wait_for_certificate(running, OTHER)
    assert fetch(running, pebble, name=OTHER) == "ok"
    assert [served(running, name) for name in (NAME, "unknown.test", None)] == [first] * 3
    assert first.public_key().public_numbers() != second.public_key().public_numbers()

    running.reload(pebble.config(OTHER))
    assert [each["name"] for each in running.status()["acme"]["certificates"]] == [OTHER]
    assert running.series("tidegate_acme_expiry_timestamp_seconds") == [seconds(state(running, OTHER)["expires"])]
    assert served(running, NAME) == second

    running.reload(pebble.config(OTHER, NAME))
    assert wait_for_certificate(running) == first
    assert pebble.orders() == 2
