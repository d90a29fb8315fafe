"""The dashboard's view of discovery sources."""

import json

from discovery_fixtures import discovering

pytest_plugins = ["browser_fixtures"]


def test_a_source_shows_its_state_and_why_it_fails(gateway, backend, dead_address, dashboard, tmp_path):
    listing = tmp_path / "app.json"
    listing.write_text(json.dumps([{"address": backend.address, "tier": 2}, {"<b>": 1}]))
    config = discovering({"consul": {"url": f"http://{dead_address}"}}, {"file": "app.json"}, sticky="lane")
    running = gateway(config)
    running.reload({**config, "routes": [*config["routes"], {
        "name": "api", "match": {"prefix": "/api"}, "services": {"from": "consul", "only": "*"}}]})
    page = dashboard(running)
    for text in ("answered 1 s ago", "1 instance skipped", "tier 2", "sticky by lane"):
        page.shows("#upstreams", text)
    page.shows("#routes", "Connection refused")
    listing.unlink()
    page.shows("#upstreams", "no answer for")
