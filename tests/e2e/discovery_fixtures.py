"""What the suites of the discovery sources share."""

# The soak, which is typed, imports this.
# mypy: ignore-errors

import os
from contextlib import ExitStack, contextmanager

import pytest

from echo_backend import Backend
from harness import wait_until
from registries import Unavailable


@contextmanager
def skipping_if_unavailable():
    try:
        yield
    except Unavailable as reason:
        (pytest.fail if os.environ.get("TIDEGATE_REQUIRE_SERVERS") else pytest.skip)(str(reason))


@contextmanager
def backends():
    """Gives a function that starts one."""
    with ExitStack() as stack:
        yield lambda *place: stack.enter_context(Backend(*place))


def discovering(discovery, target, **upstream):
    """A config whose route `all` goes to the upstream `app`."""
    return {
        "discovery": discovery,
        "upstreams": {"app": {"discover": target, **upstream}},
        "routes": [{"name": "all", "upstream": "app"}],
    }


def wait_for_endpoints(running, states, upstream="app"):
    """`states` is a state for each address, or just the addresses, which are then to be available."""
    wanted = states if isinstance(states, dict) else dict.fromkeys(states, "available")
    wait_until(
        lambda: {each["address"]: each["state"] for each in running.upstream(upstream)["endpoints"]} == wanted,
        f"the endpoints {wanted}")


def wait_for_source(running, state, seconds=30):
    wait_until(lambda: running.upstream("app")["discovery"]["state"] == state, f"a source that is {state}", seconds)
    return running.upstream("app")["discovery"]


def served_by(running, target="/", count=6):
    return {running.get(target).json()["backend"] for _ in range(count)}
