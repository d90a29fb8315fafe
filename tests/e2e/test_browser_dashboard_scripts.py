"""The dashboard shows each script, and why it last failed."""

pytest_plugins = ["browser_fixtures"]

MARKUP = "<img src=x onerror=alert(1)>"
ROW = "#scripts [data-key='a.lua']"


def test_a_script_shows_its_counts_and_its_last_failure(gateway, dashboard, tmp_path):
    (tmp_path / "a.lua").write_text(
        "function on_request(r) tidegate.count('seen'); assert(not r:header('X-Fail'), r:header('X-Fail')) end")
    served = gateway({"routes": [{"name": "all", "respond": {}, "filters": [{"lua": "a.lua"}]}]})
    assert [served.get().status, served.get("/", {"X-Fail": MARKUP}).status] == [200, 500]

    page = dashboard(served)
    page.reads(f"{ROW} @requests", "2")
    page.reads(f"{ROW} @counts", "seen \u00d7 2")
    page.reads(f"{ROW} @causes", "error \u00d7 1")
    page.reads(f"{ROW} @last-failure", f"a.lua:1: {MARKUP}")
    assert page.all("img") == []
