"""What many routes cost: to load from many files, to compare with `tidegate diff`, and to match by regex."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

import nginx
import scenario_scale
from comparison import Workload, measure, print_turns
from lab import Lab, address
from process import BenchError
from report import Figure, at_most, print_table, under
from tidegate import Config, Gateway, upstream, write_yaml

TEAMS, ROUTES_PER_TEAM = 1000, 10
ROUTES = TEAMS * ROUTES_PER_TEAM
REGEX_ROUTES = 2000

Edit = Callable[[int, Config], Config]


def unchanged(_number: int, route: Config) -> Config:
    return route


def one_route_repointed(number: int, route: Config) -> Config:
    return {**route, "upstream": "next"} if number == ROUTES // 2 else route


def every_route_repointed(_number: int, route: Config) -> Config:
    return {**route, "upstream": "next"}


def every_route_moved(number: int, route: Config) -> Config:
    """Each takes its neighbour's prefix, so that `diff` must find a sample request for each."""
    team, service = divmod(number, ROUTES_PER_TEAM)
    return {**route, "match": match_of(team, (service + 1) % ROUTES_PER_TEAM)}


def fence_of(team: int) -> Config:
    return {"hosts": [f"site-{team % 10}.example.com"], "prefixes": [f"/team-{team}"]}


def match_of(team: int, service: int) -> Config:
    return {"hosts": fence_of(team)["hosts"], "prefix": f"/team-{team}/service-{service}"}


def routes_of(team: int, edit: Edit) -> list[Config]:
    return [
        edit(team * ROUTES_PER_TEAM + service, {
            "name": f"team-{team}-service-{service}", "match": match_of(team, service), "upstream": "app",
        })
        for service in range(ROUTES_PER_TEAM)
    ]


def write_main(folder: Path, sections: Config) -> Path:
    # Neither command listens or connects.
    upstreams = {"app": upstream(9001), "next": upstream(9002)}
    write_yaml(folder / "tidegate.yaml", {"listeners": [{"address": address(0)}], "upstreams": upstreams, **sections})
    return folder / "tidegate.yaml"


def in_one_file(lab: Lab) -> Path:
    routes = [route for team in range(TEAMS) for route in routes_of(team, unchanged)]
    return write_main(lab.new_folder(), {"routes": routes})


def in_many_files(lab: Lab, edit: Edit = unchanged) -> Path:
    folder = lab.new_folder()
    for team in range(TEAMS):
        (folder / f"teams/{team}").mkdir(parents=True)
        write_yaml(folder / f"teams/{team}/routes.yaml", {"routes": routes_of(team, edit)})
    entries: list[Config] = [{"files": f"teams/{team}/*.yaml", **fence_of(team)} for team in range(TEAMS)]
    return write_main(folder, {"include": entries})


def timed(lab: Lab, arguments: Sequence[str | Path]) -> tuple[float, str]:
    """A command's seconds and its output."""
    process = lab.start_on_proxy_core([lab.settings.programs["tidegate"], *arguments])
    process.wait_for_exit(seconds=300)
    return time.monotonic() - process.started, process.output(seconds=0)


def alternate(
    lab: Lab, commands: Mapping[str, Sequence[str | Path]], is_right: Callable[[str, str], bool]
) -> dict[str, list[float]]:
    """The seconds of each round, by name. A first run warms the caches, and its output shows that the work was done."""
    names = list(commands)
    for name in names:
        if not is_right(name, output := timed(lab, commands[name])[1]):
            raise BenchError(f"unexpected output for {name}: {output[:500]}")
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for index in range(lab.settings.rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            seconds[name].append(timed(lab, commands[name])[0])
    print_table(
        [f"`tidegate {commands[names[0]][0]}`, {ROUTES:,} routes", "Seconds", "Spread"],
        ([name, f"{median(runs):.3f}", f"{min(runs):.3f} to {max(runs):.3f}"] for name, runs in seconds.items()),
    )
    return seconds


def includes(lab: Lab) -> Iterator[Figure]:
    files = {"one file": in_one_file(lab), f"{TEAMS:,} fenced files": in_many_files(lab)}
    # A glob that matched nothing would be valid too, and fast.
    if json.loads(timed(lab, ["diff", "--json", *files.values()])[1])["removed"]:
        raise BenchError("the included files lack some of the routes")
    one, many = alternate(
        lab, {name: ["check", "-c", file] for name, file in files.items()}, lambda _, output: "is valid" in output
    ).values()
    ratio = median(split / whole for split, whole in zip(many, one))
    yield at_most(f"Load time of {ROUTES:,} routes, in {TEAMS:,} files against one", ratio, 1.3, "times")


def diffs(lab: Lab) -> Iterator[Figure]:
    # With the number of routes that each touches.
    edits = {
        "one route gets another upstream": (one_route_repointed, 1),
        "every route gets another upstream": (every_route_repointed, ROUTES),
        "every route gets another prefix": (every_route_moved, ROUTES),
    }
    old = in_many_files(lab)
    seconds = alternate(
        lab, {name: ["diff", "--json", old, in_many_files(lab, edit)] for name, (edit, _) in edits.items()},
        lambda name, output: len(json.loads(output)["changed"]) == edits[name][1],
    )
    for name, took in seconds.items():
        yield under(f"`diff` of {TEAMS:,} files, where {name}", median(took), 3, "s")


def regexes(lab: Lab) -> Iterator[Figure]:
    backend = nginx.start_backend(lab)

    def start(kind: str, pattern: str) -> Gateway:
        # Only the last route fits the path, and a 404 would fail the run.
        routes = [
            {"name": f"r{index}", "match": {kind: pattern.format(index)}, "upstream": "app"}
            for index in range(REGEX_ROUTES)
        ]
        return Gateway(lab, {"upstreams": {"app": upstream(backend.port)}, "routes": routes})

    proxies = {
        "prefix": start("prefix", "/api/r{}").proxy,
        "regex with a literal start": start("regex", "/api/r{}/.*").proxy,
        "regex with no literal start": start("regex", "/[a-z]+/r{}/.*").proxy,
    }
    results = measure(lab, proxies, Workload(path=f"/api/r{REGEX_ROUTES - 1}/orders/1042?expand=items"))
    print_turns(results, "prefix")
    baseline = results.pop("prefix")
    for name, turns in results.items():
        # Turns of one round are seconds apart, so their ratio is spared the machine's drift.
        ratio = median(turn.cpu_us / prefix.cpu_us for turn, prefix in zip(turns, baseline))
        yield under(f"CPU per request, last of {REGEX_ROUTES:,} routes: {name} against prefix", ratio, 1.3, "times")


def run(lab: Lab) -> Iterator[Figure]:
    for part in (scenario_scale.large_configs, includes, diffs, regexes):
        yield from part(lab)
