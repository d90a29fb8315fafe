import resource
import subprocess
from contextlib import ExitStack

import pytest

from certificates import make_certificate
from discovery_fixtures import skipping_if_unavailable
from echo_backend import Backend
from harness import Gateway, address_of, ignore_proxies, render, reserve_port, responding
from registries import Redis

ignore_proxies()


@pytest.fixture
def gateway(tmp_path):
    """Starts the binary in tmp_path: `gateway(config, **options)` takes YAML text or a dict, and gives a Gateway.

    A config without `listeners`, `admin`, `server` or `log` gets harness.DEFAULT_SECTIONS.
    """
    started = []

    def start(config, folder=tmp_path, **options):
        started.append(Gateway(folder, config, **options))
        return started[-1]

    yield start
    # A test that waited for the exit has judged it already.
    codes = [each.stop() for each in started if each.process.returncode is None]
    for each in started:
        print(each.stderr[-20_000:])
    assert not any(codes), f"the gateway exited with {codes}"
    assert not [report for each in started for report in each.sanitizer_reports()]


@pytest.fixture
def fast_backend(gateway, tmp_path_factory):
    """Starts another gateway that answers "ok", for more load than the echo backend can take."""
    return lambda: gateway({**responding(), "log": {"access": "off"}}, tmp_path_factory.mktemp("backend"))


@pytest.fixture
def sockets(gateway):
    """Closes what it is given before the gateway stops, so that the drain has nothing to wait for."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with ExitStack() as stack:
        yield stack
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"), "site.test")


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


@pytest.fixture
def redis(tmp_path_factory):
    with skipping_if_unavailable(), Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def dead_address():
    """An address that refuses connections."""
    with reserve_port() as holder:
        yield address_of(holder)


@pytest.fixture
def config_file(tmp_path):
    """Writes a config for the commands that do not serve."""
    def write(config, name="config.yaml"):
        path = tmp_path / name
        path.write_text(render(config))
        return path

    return write


@pytest.fixture
def spawn():
    """Starts a tool in the background, for no longer than the test."""
    children = []

    def start(*command):
        children.append(subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()
