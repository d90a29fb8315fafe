"""Every example config passes both `tidegate check` and `tidegate schema`."""

import json
import re

import jsonschema
import pytest
import yaml

from examples import StandIns, find_examples
from harness import BINARY, ROOT, one_route_to, render, run_tool, tidegate

EXAMPLES = list(find_examples())
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)


class EditorLoader(yaml.SafeLoader):
    """Like the YAML 1.2 of editors, leaves `off`, `yes` and dates as strings."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":bool", ":timestamp"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


EditorLoader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(true|false)$", re.I), "tTfF")


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run_tool(BINARY, "schema").stdout)
    kind = jsonschema.validators.validator_for(schema, default=None)
    assert kind, "the schema names no known draft"
    kind.check_schema(schema)
    return kind(schema)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, certificate):
    return StandIns(tmp_path_factory.mktemp("stand-ins"), certificate)


def violations(validator, text):
    # The round trip makes every key a string.
    document = json.loads(json.dumps(yaml.load(text, EditorLoader)))
    return [f"{list(error.absolute_path)}: {error.message}" for error in validator.iter_errors(document)]


def test_the_examples_are_found():
    found = {example.name.partition(":")[0] for example in EXAMPLES}
    assert {"config/demo.yaml", "config/demo-backends.yaml", "config/examples/teams/gateway.yaml", "README.md"} <= found


@each_example
def test_passes_check_however_it_is_saved(example, stand_ins, tmp_path):
    path = stand_ins.copy(example, tmp_path)
    text = path.read_text()
    # A block in the docs may leave out what uses an upstream, and so draw a warning.
    flags = ["--pedantic"] if example.file else []
    for saved in [text, "\ufeff" + text.replace("\n", "\r\n")]:
        path.write_bytes(saved.encode())
        result = tidegate("check", *flags, "-c", path, env=stand_ins.environment(example))
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "example", [each for each in EXAMPLES if each.file and "\ntests:" in each.text], ids=lambda example: example.name)
def test_passes_its_own_tests(example, stand_ins, tmp_path):
    result = tidegate("test", "-c", stand_ins.copy(example, tmp_path), env=stand_ins.environment(example))
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_public_api_lets_no_client_name_its_consumer(gateway, backend):
    config = yaml.safe_load((ROOT / "config/examples/public-api.yaml").read_text())
    del config["listeners"], config["admin"]
    for upstream in config["upstreams"].values():
        upstream["endpoints"] = [backend.address]
    running = gateway(config)

    def seen(target, key):
        return running.get(target, {"X-API-Key": key, "X-Consumer": "forged"}).json()["headers"].get("x-consumer")

    assert seen("/v1/forecast", "example-free-key") == "hobbyist"
    assert seen("/v1/exports", "example-paid-key") == "acme"
    assert seen("/status", "none") is None


@each_example
def test_fits_the_schema(example, validator):
    assert violations(validator, example.text) == []


@pytest.mark.parametrize("change, valid", [
    ({}, True), ({"x-anchors": {"any": "thing"}}, True), ({"log": {"access": "off"}}, True),
    ({"routs": []}, False), ({"routes": [{"upstream": "app"}]}, False), ({"server": {"workers": [2]}}, False),
    ({"filters": [{"rate_limit": {"limit": 1}}]}, False), ({"filters": [{"no_such_filter": {}}]}, False),
    (one_route_to("127.0.0.1:9001", balancer="fastest"), False),
], ids=str)
def test_check_and_the_schema_agree(change, valid, validator, config_file):
    config = one_route_to("127.0.0.1:9001") | change
    assert (tidegate("check", "-c", config_file(config)).returncode == 0) == valid
    assert (violations(validator, render(config)) == []) == valid
