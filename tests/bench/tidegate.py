"""Tidegate, with its breaker, bulkhead and metrics at their defaults."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from lab import LOOPBACK, Lab, address, is_listening
from process import BenchError
from proxy import TOKEN_AUDIENCE, TOKEN_ISSUER, UNREACHABLE_RATE, Features, Proxy

Config = Mapping[str, object]

SCRIPT = 'function on_request(request) request:set_header("X-Language", request:header("Accept-Language")) end'
CACHE_FILTER: Config = {"cache": {"ttl": "1h"}}


def yaml_lines(value: object) -> Iterator[str]:
    """Block style, as people write it, so that load times are those of a real file."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if isinstance(item, (Mapping, list)):
                yield f"{key}:"
                yield from (f"  {line}" for line in yaml_lines(item))
            else:
                yield f"{key}: {json.dumps(item)}"
    elif isinstance(value, list):
        for item in value:
            yield from (f"{' ' if index else '-'} {line}" for index, line in enumerate(yaml_lines(item)))
    else:
        yield json.dumps(value)


def write_yaml(file: Path, config: Config) -> None:
    file.write_text("".join(f"{line}\n" for line in yaml_lines(config)))


def upstream(*ports: int, **options: object) -> Config:
    return {"endpoints": [address(port) for port in ports], **options}


def one_route_to(app: Config, **route_options: object) -> Config:
    route: dict[str, object] = {"name": "all", "upstream": "app"}
    return {"upstreams": {"app": app}, "routes": [route | route_options]}


class Gateway:
    def __init__(
        self, lab: Lab, config: Config, tls: bool = False, access_log: bool = False, wrapper: Sequence[str] = (),
        admin: bool = True, program: Path | None = None,
    ) -> None:
        if "tidegate" not in lab.settings.programs:
            raise BenchError("this scenario needs tidegate, which --only leaves out")
        folder = lab.new_folder()
        self.port, self.admin_port = lab.free_port(), lab.free_port()
        self._file = folder / "tidegate.yaml"
        log_file = folder / "access.log" if access_log else None
        listener: dict[str, object] = {"address": address(self.port)}
        if tls:
            listener["tls"] = {"certificates": [{"cert": str(lab.certificate.cert), "key": str(lab.certificate.key)}]}
        self._base: Config = {
            "listeners": [listener],
            **({"admin": {"address": address(self.admin_port)}} if admin else {}),
            # Without the watch, one edit and one POST /reload make exactly one reload.
            "server": {"workers": 1, "watch_config": False},
            "log": {"access": str(log_file or "off")},
        }
        self._write(config)
        program = program or lab.settings.programs["tidegate"]
        self.process = lab.start_on_proxy_core([*wrapper, program, "run", "-c", self._file], folder)
        self.process.wait_until(self._is_ready if admin else lambda: is_listening(self.port), "Tidegate to be ready")
        self.startup_seconds = time.monotonic() - self.process.started
        self.proxy = Proxy(self.process, self.port, tls, log_file)

    def reload(self, config: Config) -> None:
        self._write(config)
        status, body = self._admin("POST", "/reload")
        if status != 200:
            raise BenchError(f"a reload failed with status {status}: {body}")

    def metric(self, name: str, **labels: str) -> float:
        """The sum over all other labels."""
        lines = self._admin("GET", "/metrics")[1].splitlines()
        for label, value in labels.items():
            lines = [line for line in lines if f'{label}="{value}"' in line]
        prefixes = (f"tidegate_{name} ", f"tidegate_{name}{{")
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefixes))

    def wait_for_requests(self, count: int) -> None:
        target = self.metric("requests_total") + count
        self.process.wait_until(lambda: self.metric("requests_total") >= target, f"{count} more requests")

    def _write(self, config: Config) -> None:
        write_yaml(self._file, {**self._base, **config})

    def _is_ready(self) -> bool:
        return is_listening(self.admin_port) and self._admin("GET", "/readyz")[0] == 200

    def _admin(self, method: str, path: str) -> tuple[int, str]:
        with closing(HTTPConnection(LOOPBACK, self.admin_port, timeout=30)) as connection:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()


def start_proxy(lab: Lab, program: Path, features: Features, backend_port: int) -> Proxy:
    filters: list[Config] = []
    if features.token_key:
        filters.append({"jwt": {
            "public_key": str(features.token_key), "issuer": TOKEN_ISSUER, "audience": TOKEN_AUDIENCE, "needs": ["exp"],
        }})
        filters.append({"request_headers": {"set": {"X-User": "{consumer}"}}})
    if features.rate_limit:
        key = "consumer" if features.token_key else "ip"
        filters.append({"rate_limit": {"limit": UNREACHABLE_RATE, "per": "1s", "key": key}})
    if features.script:
        filters.append({"lua": {"code": SCRIPT}})
    if features.cache:
        filters.append(CACHE_FILTER)
    if features.encoding:
        filters.append({"compress": {"encodings": [features.encoding]}})
    app = upstream(backend_port, protocol="http2") if features.grpc else upstream(backend_port)
    config = one_route_to(app, **({"filters": filters} if filters else {}))
    return Gateway(lab, config, features.tls, features.access_log, program=program).proxy
