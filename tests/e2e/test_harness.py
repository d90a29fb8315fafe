"""The harness lets no assertion pass by accident."""

import pytest

from harness import responding


@pytest.mark.parametrize("name, labels", [
    ("tidegate_no_such_total", {}), ("tidegate_config_reloads", {}), ("tidegate_config_reloads_total", {"result": "?"}),
])
def test_an_absent_series_is_not_taken_for_zero(name, labels, gateway):
    running = gateway(responding())
    assert running.metric("tidegate_config_reloads_total", result="failure") == 0
    assert running.series(name, **labels) == []
    with pytest.raises(LookupError, match=name):
        running.metric(name, **labels)
