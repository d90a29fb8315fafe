"""The time and memory that `tidegate import` takes for a large file of each source."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import]

from lab import Lab
from process import BenchError
from report import Figure, under

ROUTES = 10_000
ROUTES_PER_SERVICE = 25
SERVICES = [f"service-{number}" for number in range(ROUTES // ROUTES_PER_SERVICE)]
Document = dict[str, Any]


def routes_of(service: str, *endings: str) -> Iterator[tuple[int, str, str]]:
    """The number, name and path of each. The endings take turns, so that paths overlap as those of one resource do."""
    for number in range(ROUTES_PER_SERVICE):
        resource, kind = divmod(number, len(endings))
        yield number, f"{service}-route-{number}", f"/{service}/v1/resource-{resource}{endings[kind]}"


def kong() -> Document:
    def route(number: int, name: str, path: str) -> Document:
        plugins = {
            1: {"name": "rate-limiting", "config": {"minute": 600, "policy": "local"}},
            2: {"name": "request-transformer", "config": {"add": {"headers": [f"X-Route:{name}"]}}},
        }
        return {
            "name": name, "paths": [f"~{path}" if path.endswith("$") else path], "methods": ["GET", "POST"],
            "strip_path": number % 2 == 0, "plugins": [plugins[number % 10]] if number % 10 in plugins else [],
        }

    endings = ("", "/search", "/export", "/(?<id>[^/]+)/items$", r"/(?<id>\d+)$")
    return {
        "_format_version": "3.0",
        "consumers": [{"username": f"team-{each}", "keyauth_credentials": [{"key": each}]} for each in SERVICES],
        "services": [
            {
                "name": service, "url": f"http://{service}.test:8080/api",
                "plugins": [{"name": "key-auth"}] if index % 3 == 0 else [],
                "routes": [route(*each) for each in routes_of(service, *endings)],
            }
            for index, service in enumerate(SERVICES)
        ],
    }


def spring() -> Document:
    def route(service: str, number: int, name: str, path: str) -> Document:
        filters: tuple[list[str], ...] = (
            ["StripPrefix=1"], [f"RewritePath=/{service}/(?<rest>.*), /api/$\\{{rest}}"],
            [f"AddRequestHeader=X-Route, {name}"], [],
        )
        return {
            "id": name, "uri": f"http://{service}.test:8080", "predicates": [f"Path={path}", "Method=GET,POST"],
            "filters": filters[number % 4],
        }

    endings = ("/search", "/export", "/{id}/items", r"/{id:\d+}", "/**")
    routes = [route(service, *each) for service in SERVICES for each in routes_of(service, *endings)]
    return {"spring": {"cloud": {"gateway": {"routes": routes}}}}


def zuul() -> Document:
    routes = {
        name: {
            "path": path, "serviceId": service, "stripPrefix": number % 2 == 0,
            **({"sensitiveHeaders": "Cookie,Set-Cookie"} if number % 10 == 1 else {}),
        }
        for service in SERVICES
        for number, name, path in routes_of(service, "/search", "/export/**", "/*/items", "/*.json", "/**")
    }
    servers = {each: {"ribbon": {"listOfServers": f"{each}-a.test:8080,{each}-b.test:8080"}} for each in SERVICES}
    return {"zuul": {"ignoredServices": "*", "routes": routes}, **servers}


def openapi() -> Document:
    paths = {
        path: {
            "parameters": [{"name": "id", "in": "path", "required": True}] if "{id}" in path else [],
            "post" if number % 4 == 0 else "get": {
                "operationId": name, "tags": [service], "security": [{"key": []}] if number % 3 == 0 else [],
                "responses": {"200": {"description": "Done"}},
            },
        }
        for service in SERVICES
        for number, name, path in routes_of(service, "", "/search", "/{id}", "/{id}/items", "/reports/{id}.json")
    }
    return {
        "openapi": "3.0.3", "info": {"title": "All", "version": "1"}, "servers": [{"url": "http://api.test/api"}],
        "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}, "paths": paths,
    }


def write_sources(folder: Path) -> Iterator[Path]:
    for make in (kong, spring, zuul, openapi):
        file = folder / f"{make.__name__}.yaml"
        file.write_text(yaml.dump(make(), Dumper=yaml.CSafeDumper, sort_keys=False))
        yield file


def measure(lab: Lab, file: Path) -> tuple[float, float]:
    """Seconds, and peak resident MiB."""
    command: list[str | Path] = [lab.settings.programs["tidegate"], "import", file]
    report = file.with_suffix(".report")
    started = time.monotonic()
    with report.open("wb") as stderr, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process:
        assert process.stdout is not None
        os.sched_setaffinity(process.pid, {lab.settings.proxy_core})
        # The config outgrows the pipe, so the process is still there to be measured.
        process.stdout.read(1)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        process.stdout.read()
    seconds = time.monotonic() - started
    routes = re.search(r"^(\d+) routes, 0 closed", report.read_text(), re.M)
    if process.returncode not in (0, 3) or not peak or not routes or int(routes[1]) < ROUTES:
        raise BenchError(f"not every route of {file.name} was imported: {report.read_text()[-500:].strip()}")
    return seconds, int(peak[1]) / 1024


def run(lab: Lab) -> Iterator[Figure]:
    for file in write_sources(lab.new_folder()):
        seconds, memory = measure(lab, file)
        yield under(f"{file.stem}: time for {ROUTES:,} routes", seconds, 5, "s")
        yield Figure(f"{file.stem}: peak memory", f"{memory:,.0f} MiB")
