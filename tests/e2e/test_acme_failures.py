"""ACME with an authority that is down or refuses, and with a storage that is full or damaged."""

import time
from pathlib import Path

import pytest

from acme_fixtures import (
    ANYWHERE, DAY, NAME, OTHER, Front, fetch, metric, record, seconds, served, state, stored, wait_for,
    wait_for_certificate)
from harness import PATIENCE, run_tool, tidegate, wait_until

pytest_plugins = ["acme_fixtures", "upgrade_fixtures"]

DAMAGES = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[:len(data) // 3],
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.fixture
def full_disk(tmp_path):
    """A wrapper under which the storage is a tmpfs that the file `filler` has filled."""
    (tmp_path / "acme").mkdir()
    script = 'mount -t tmpfs -o size=64k,mode=700 full "$0" && head -c 64k /dev/zero > "$0/filler" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "acme"]
    if run_tool(*wrapper, "true", check=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    return wrapper


def storage_as_seen_by(pid, folder):
    return Path(f"/proc/{pid}/root{folder}/acme")


def failing(running, name=NAME):
    return metric(running, "failing", name)


def test_an_authority_that_is_down_is_tried_until_it_is_up(pebble, gateway):
    pebble.stop()
    running = gateway(pebble.config())
    status = wait_for(running, "failed")
    assert (status["expires"], served(running), failing(running)) == (None, None, 1)
    assert metric(running, "expiry_timestamp_seconds") == 0
    assert metric(running, "orders_total", result="failure") >= 1
    events = running.admin("GET", "/events").body.decode()
    for report in (running.stderr, events, tidegate("status", "--admin", running.admin_url).stdout):
        assert status["error"] in report

    pebble.start()
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert (wait_for(running, "issued")["error"], failing(running)) == (None, 0)


def test_a_failed_renewal_keeps_the_certificate_and_a_forgotten_account_is_made_again(start_pebble, gateway):
    pebble = start_pebble(lifetime=6)
    running = gateway(pebble.config())
    wait_for_certificate(running)
    pebble.stop()
    wait_for(running, "error")
    old = served(running)
    assert old and state(running)["expires"].startswith(old.not_valid_after.isoformat())
    pebble.start()
    wait_until(lambda: served(running).issuer != old.issuer, "a certificate under the new root")
    assert pebble.accounts() == 2


@pytest.mark.parametrize("headers, wait", [
    ({"Retry-After": "7200"}, 7200), ({"Retry-After": "999999"}, DAY), ({}, 3600)])
def test_the_wait_of_a_rate_limit_survives_a_restart(pebble, gateway, tmp_path, headers, wait):
    with Front(pebble, limit=headers) as front:
        began = time.time()
        running = gateway(pebble.config(directory=front.directory))
        limited = wait_for(running, "failed")
        assert "too many" in limited["error"]
        assert began <= seconds(limited["next_order"]) - wait <= time.time()
        record(tmp_path / "acme", f"{NAME}.json")
        assert running.stop() == 0

        front.limit = None
        running = gateway(pebble.config(NAME, OTHER, directory=front.directory))
        # An order for the limited name would have been placed by the time that the new one is through.
        wait_for_certificate(running, OTHER)
        assert [order["identifiers"][0]["value"] for order in front.orders].count(NAME) == 1
        assert [state(running)[each] for each in ("next_order", "error")] == [limited["next_order"], limited["error"]]


def test_the_order_comes_when_retry_after_has_passed(pebble, gateway):
    with Front(pebble, limit={"Retry-After": "2"}) as front:
        running = gateway(pebble.config(directory=front.directory))
        due = seconds(wait_for(running, "failed")["next_order"])
        front.limit = None
        wait_until(pebble.orders, "an order")
        assert time.time() >= due
        wait_for_certificate(running)
        assert fetch(running, pebble) == "ok"


def test_a_refused_name_holds_up_no_other(start_pebble, gateway):
    pebble, began = start_pebble(domainBlocklist=[OTHER]), time.time()
    running = gateway(pebble.config(OTHER, NAME))
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    refused = wait_for(running, "failed", OTHER)
    assert "rejectedIdentifier" in refused["error"] and refused["expires"] is None
    assert began <= seconds(refused["next_order"]) - 120 <= time.time()
    assert [failing(running, OTHER), failing(running, NAME)] == [1, 0]


def test_deleting_the_record_ends_the_wait_after_a_failed_challenge(pebble, gateway, tmp_path):
    unreachable = {"address": ANYWHERE, "tls": {"acme": [NAME]}}
    running = gateway({**pebble.config(), "listeners": [unreachable]})
    assert seconds(wait_for(running, "failed")["next_order"]) > time.time() + PATIENCE
    record(tmp_path / "acme", f"{NAME}.json").unlink()
    running.reload({**pebble.config(), "listeners": [unreachable, *pebble.config()["listeners"]]})
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"


def test_a_full_disk_serves_from_memory_and_is_written_once_it_has_room(pebble, gateway, full_disk, tmp_path):
    running = gateway(pebble.config(), wrapper=full_disk)
    certificate = wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    assert "No space left" in wait_for(running, "storage_error")["storage_error"]
    assert failing(running) == 1
    running.reload()
    assert served(running) == certificate

    storage = storage_as_seen_by(running.process.pid, tmp_path)
    assert not list(storage.glob("*/*.pem"))
    (storage / "filler").unlink()
    assert stored(storage) == certificate
    wait_until(lambda: not failing(running), "the storage to recover")
    assert record(storage, "_account.key").read_bytes()
    assert (state(running)["storage_error"], pebble.orders(), pebble.accounts()) == (None, 1, 1)


def test_an_upgrade_keeps_a_certificate_that_could_not_be_stored(pebble, upgradable, full_disk, tmp_path):
    running = upgradable(pebble.config(), wrapper=full_disk)
    certificate = wait_for_certificate(running)
    wait_for(running, "storage_error")
    running.upgrade()
    pid = running.process.pid
    assert (running.status()["pid"], served(running)) == (pid, certificate)
    assert fetch(running, pebble) == "ok"

    storage = storage_as_seen_by(pid, tmp_path)
    (storage / "filler").unlink()
    running.reload()
    assert (stored(storage), pebble.orders()) == (certificate, 1)


def test_a_certificate_that_is_damaged_or_deleted_while_running_is_written_back(pebble, gateway, tmp_path):
    running = gateway(pebble.config())
    certificate = wait_for_certificate(running)
    path = record(tmp_path / "acme")
    whole = path.read_bytes()
    for what, damage in {**DAMAGES, "cut in its chain": lambda data: data[:-100], "deleted": None}.items():
        if damage:
            path.write_bytes(damage(whole))
        else:
            path.unlink()
        running.reload()
        wait_until(lambda: path.exists() and path.read_bytes() == whole, f"the repair of a file that was {what}")
        assert served(running) == certificate
    assert pebble.orders() == 1


@pytest.mark.parametrize("name", [f"{NAME}.json", "_account.key"])
@pytest.mark.parametrize("when", ["while running", "at the start"])
def test_another_damaged_record_costs_no_certificate(pebble, gateway, tmp_path, name, when):
    running = gateway(pebble.config())
    certificate = wait_for_certificate(running)
    path = record(tmp_path / "acme", name)
    whole = path.read_bytes()

    def go_on(damage, *names):
        if when == "while running":
            path.write_bytes(damage(whole))
            running.reload(pebble.config(*names))
            return running
        assert running.stop() == 0
        path.write_bytes(damage(whole))
        return gateway(pebble.config(*names))

    for damage in DAMAGES.values():
        running = go_on(damage, NAME)
        assert served(running) == certificate
    running = go_on(DAMAGES["cut short"], NAME, OTHER)
    wait_for_certificate(running, OTHER)
    assert (served(running), pebble.orders()) == (certificate, 2)


@pytest.mark.parametrize(
    "damage", [DAMAGES["cut short"], lambda pem: b"".join(pem.partition(b"END CERTIFICATE-----\n")[:2])])
def test_a_certificate_that_is_damaged_at_the_start_is_ordered_again_alone(damage, pebble, gateway, tmp_path):
    running, storage = gateway(pebble.config(NAME, OTHER)), tmp_path / "acme"
    lost, intact = (wait_for_certificate(running, name) for name in (NAME, OTHER))
    path, _ = record(storage), record(storage, f"{OTHER}.pem")
    assert running.stop() == 0
    path.write_bytes(damage(path.read_bytes()))

    running = gateway(pebble.config(NAME, OTHER))
    assert served(running, OTHER) == intact
    assert wait_for_certificate(running) != lost
    assert fetch(running, pebble) == "ok"
    wait_until(lambda: path.read_bytes().endswith(b"-----END PRIVATE KEY-----\n"), "a whole file")
    assert (stored(storage), pebble.orders()) == (served(running), 3)


def test_a_file_that_has_lost_its_chain_is_written_back(pebble, gateway, tmp_path):
    running = gateway(pebble.config())
    wait_for_certificate(running)
    path, end = record(tmp_path / "acme"), b"-----END CERTIFICATE-----\n"
    whole = path.read_bytes()
    path.write_bytes(whole[:whole.index(end) + len(end)])
    running.reload()
    wait_until(lambda: path.read_bytes() == whole, "the repair")
    assert fetch(running, pebble) == "ok"
