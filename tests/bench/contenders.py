"""Finds and starts the proxies that are compared.

All keep upstream connections alive and set X-Forwarded-For, -Proto and -Host. Tidegate alone also makes a request ID,
keeps metrics, runs a breaker and a bulkhead, and under a rate limit sends the RateLimit headers. Varnish only serves
cache hits.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import haproxy
import nginx
import tidegate
import varnish
from lab import Lab
from process import BenchError
from proxy import Features, Proxy

ROOT = Path(__file__).resolve().parents[2]
STARTERS = {
    "tidegate": tidegate.start_proxy,
    "nginx": nginx.start_proxy,
    "nginx-conda": nginx.start_proxy,
    "haproxy": haproxy.start_proxy,
    "varnish": varnish.start_proxy,
}


def installed(name: str) -> Path:
    # Debian keeps servers off an ordinary user's PATH.
    path = shutil.which(name, path=f"/usr/sbin:{os.environ.get('PATH', os.defpath)}")
    if path is None:
        raise BenchError(f"{name} is not installed")
    return Path(path)


def built_tidegate() -> Path:
    if subprocess.run([ROOT / "scripts/build"]).returncode != 0:
        raise BenchError("the build failed")
    return ROOT / "build/tidegate"


def conda_nginx() -> Path:
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidegate" / "nginx"
    program = prefix / "sbin/nginx"
    if not program.exists():
        create = ["create", "-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge", "nginx"]
        if subprocess.run([installed("micromamba"), *create], stdout=sys.stderr).returncode != 0:
            raise BenchError("micromamba could not install nginx; --only tidegate,nginx,haproxy runs without it")
    return program


def default_names() -> list[str]:
    return [name for name in STARTERS if name != "nginx-conda" or shutil.which("micromamba")]


def find_program(name: str, tidegate_binary: Path | None) -> Path:
    if name == "tidegate":
        return tidegate_binary.resolve() if tidegate_binary else built_tidegate()
    return conda_nginx() if name == "nginx-conda" else installed("varnishd" if name == "varnish" else name)


def version(name: str, program: Path) -> str:
    flag = {"tidegate": "--version", "varnish": "-V"}.get(name, "-v")
    banner = subprocess.check_output([program, flag], stderr=subprocess.STDOUT, text=True)
    number = re.search(r"\d+(\.\d+)+", banner)
    return number[0] if number else banner.strip()


def names_for(lab: Lab, features: Features) -> list[str]:
    takes_part = {
        "nginx": not features.token_key,  # Only its paid edition verifies tokens.
        "nginx-conda": not features.token_key and not features.script,  # It has no Lua module.
        "haproxy": not features.cache and not features.encoding,
        "varnish": features.cache,
    }
    return [name for name in lab.settings.programs if takes_part.get(name, True)]


def start(lab: Lab, name: str, features: Features, backend_port: int) -> Proxy:
    return STARTERS[name](lab, lab.settings.programs[name], features, backend_port)


def start_all(lab: Lab, features: Features, backend_port: int) -> dict[str, Proxy]:
    return {name: start(lab, name, features, backend_port) for name in names_for(lab, features)}
