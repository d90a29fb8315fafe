"""What the rows have in common: who takes part, and how Tidegate is judged."""

from collections.abc import Callable, Collection, Iterator, Mapping
from statistics import median

import bare_relay
import contenders
import nginx
import tidegate
from comparison import Turn, Workload, against_best_peer, cpu_ratios, measure, print_turns
from lab import Lab
from load import percentile
from proxy import Features, Proxy
from report import Figure, at_most

BASELINE = "baseline"
RELAY = "relay"


def start_proxies(lab: Lab, features: Features, backend_port: int) -> dict[str, Proxy]:
    proxies = contenders.start_all(lab, features, backend_port)
    if lab.settings.baseline is None:
        return proxies
    baseline = tidegate.start_proxy(lab, lab.settings.baseline, features, backend_port)
    # Their turns are next to each other, where the machine drifts least.
    return {"tidegate": proxies["tidegate"], BASELINE: baseline} | proxies


def judge(
    results: Mapping[str, list[Turn]], goal: float, what: str = "request", only_shown: Collection[str] = ()
) -> Iterator[Figure]:
    print_turns(results, "tidegate")
    judged = {name: turns for name, turns in results.items() if name not in (BASELINE, RELAY, *only_shown)}
    yield from against_best_peer(judged, goal, what)
    if BASELINE in results:
        ratios = cpu_ratios(results, BASELINE)
        quartiles = f"{percentile(ratios, 25):.3f} to {percentile(ratios, 75):.3f}"
        yield Figure(f"CPU per {what}, against the baseline", f"{median(ratios):.3f} times (quartiles {quartiles})")


def compare(workload: Workload, goal: float, relay_goal: float | None = None) -> Callable[[Lab], Iterator[Figure]]:
    def run(lab: Lab) -> Iterator[Figure]:
        backend_port = nginx.start_backend(lab).port
        proxies = start_proxies(lab, workload.features, backend_port)
        if relay_goal and lab.settings.relay:
            proxies[RELAY] = bare_relay.start(lab, lab.settings.relay, backend_port)
        results = measure(lab, proxies, workload)
        yield from judge(results, goal)
        if relay_goal and "tidegate" in results:
            what = "CPU per request, against the relay"
            if RELAY in results:
                yield at_most(what, median(cpu_ratios(results, RELAY)), relay_goal, "times")
            else:
                yield Figure(what, "not measured: --binary builds nothing, so it needs --relay")

    return run
