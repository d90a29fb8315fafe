"""config/examples/teams, and the commands of its GitHub Actions job."""

import os
import re
import shutil
from xml.etree import ElementTree

import pytest
import yaml

from harness import BINARY, ROOT, run_tool

EXAMPLE = ROOT / "config/examples/teams"
STEPS = yaml.safe_load((EXAMPLE / ".github/workflows/gateway.yml").read_text())["jobs"]["review"]["steps"]
COMMANDS = {step["run"].split()[1]: step["run"] for step in STEPS if step.get("run", "").startswith("tidegate ")}
CART, SEARCH = "teams/shop/cart.yaml", "teams/search/search.yaml"


class Checkout:
    """A pull request's files and its base branch's, where the job puts them, on a machine with no secrets."""

    def __init__(self, folder):
        self.root = folder / "repository"
        [base] = [step["with"]["path"] for step in STEPS if "base.sha" in step.get("with", {}).get("ref", "")]
        shutil.copytree(EXAMPLE, self.root)
        shutil.copytree(EXAMPLE, self.root / base)
        (folder / "bin").mkdir()
        (folder / "bin/tidegate").symlink_to(BINARY)
        self.env = {**os.environ, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
        self.env.pop("INVOICES_TOKEN", None)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def run(self, command):
        return run_tool("sh", "-ec", command, check=False, cwd=self.root, env=self.env)

    def job(self):
        """The exit code of each command."""
        return {name: self.run(command).returncode for name, command in COMMANDS.items()}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_the_job_passes_and_leaves_the_report_that_it_uploads(checkout):
    assert checkout.job() == {"check": 0, "test": 0, "diff": 0}
    [report] = [step["with"]["path"] for step in STEPS if "upload-artifact" in step.get("uses", "")]
    results = ElementTree.parse(checkout.root / report)
    written = sum(len(yaml.safe_load(file.read_text()).get("tests", [])) for file in EXAMPLE.rglob("*.yaml"))
    assert len(results.findall(".//testcase")) == written
    assert results.findall(".//failure") == []


def test_each_team_file_has_tests():
    files = list(EXAMPLE.glob("teams/*/*.yaml"))
    assert {file.parent.name for file in files} == {"billing", "search", "shop"}
    assert all(yaml.safe_load(file.read_text())["tests"] for file in files)


def test_the_readmes_checks_pass(checkout):
    commands = re.findall(r"^tidegate .*", (EXAMPLE / "README.md").read_text(), re.M)
    assert [checkout.run(command).returncode for command in commands] == [0, 0]


def new_route(checkout, **route):
    route = {"name": "export", "match": {"hosts": ["api.example.com"], "prefix": "/orders/export"}, **route}
    (checkout.root / "teams/shop/export.yaml").write_text(yaml.safe_dump({"routes": [{"upstream": "orders", **route}]}))


def test_a_new_route_with_auth_passes(checkout):
    new_route(checkout, filters=[{"use": "customer"}])
    assert checkout.job() == {"check": 0, "test": 0, "diff": 0}


def test_a_new_route_that_forgets_auth_fails_the_check_and_the_diff(checkout):
    new_route(checkout)
    assert checkout.job() == {"check": 1, "test": 0, "diff": 3}


def test_calling_it_public_still_fails_the_diff(checkout):
    new_route(checkout, public=True)
    assert checkout.job() == {"check": 0, "test": 0, "diff": 3}
    assert "/orders/export" in checkout.run(COMMANDS["diff"]).stdout


def test_dropping_auth_fails_the_teams_tests_and_the_diff(checkout):
    checkout.edit(CART, "    filters:\n      - use: customer\n", "")
    assert checkout.job() == {"check": 0, "test": 1, "diff": 3}
    assert f"::error file={CART},line=" in checkout.run(COMMANDS["test"]).stdout


@pytest.mark.parametrize("old, new, complaint", [
    ("prefix: /search", "prefix: /cart/search", "outside the fence"),
    ("hosts: [api.example.com], ", "", "outside the fence"),
    ("public: true", "public: true\n    skip_filters: [request_headers]", "may_skip"),
    ("{name: search, limit", "{name: plan, limit", "plan"),
    ("routes:", "consumers:\n  mine: {api_keys: [a-key-of-our-own]}\nroutes:", "consumers"),
], ids=["another team's path", "every host", "skips a shared filter", "takes a limit's name", "adds a consumer"])
def test_crossing_a_fence_is_annotated_in_the_teams_file(checkout, old, new, complaint):
    checkout.edit(SEARCH, old, new)
    result = checkout.run(COMMANDS["check"])
    assert result.returncode == 1
    assert re.search(rf"^::error file={SEARCH},line=\d+.*{complaint}", result.stdout, re.M), result.stdout
