"""What a gateway that is short of descriptors or memory answers, and whom it must not blame."""

OVERLOADED = (503, "overloaded")
# One failure that counted would show.
TOUCHY = {
    "breaker": {"min_requests": 1, "error_percent": 1, "window": "5m", "open_for": "5m"},
    "ejection": {"connect_failures": 1, "errors": 1, "duration": "5m", "max_duration": "5m", "max_percent": 100},
}


def verdict(reply):
    return reply.status, reply.reason


def assert_blameless(running, name):
    upstream = running.upstream(name)
    assert (upstream["breaker"]["state"], upstream["breaker"]["failures"]) == ("closed", 0)
    assert [endpoint for endpoint in upstream["endpoints"] if not endpoint["available"]] == []
