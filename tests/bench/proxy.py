"""What every proxy under test is asked to do, and a running one."""

from dataclasses import dataclass
from pathlib import Path

from lab import address
from process import Process

# Far above what one core can serve, so that the limiter does its work and refuses nothing.
UNREACHABLE_RATE = 10_000_000
# Tidegate's first choice. The peers would follow the client to AES-256 with SHA-384.
CIPHER_SUITE = "TLS_AES_128_GCM_SHA256"
TOKEN_ISSUER = "https://login.example.com/"
TOKEN_AUDIENCE = "api"


@dataclass(frozen=True)
class Features:
    token_key: Path | None = None  # It verifies RS256 tokens, whose subject is then sent as X-User.
    rate_limit: bool = False  # Per subject if there are tokens, and else per client.
    access_log: bool = False
    script: bool = False  # In Lua, it copies Accept-Language to X-Language.
    cache: bool = False  # For an hour.
    encoding: str | None = None  # What JSON replies are compressed with. nginx has only gzip.
    large_bodies: bool = False
    uploads: bool = False
    tls: bool = False
    http2: bool = False
    grpc: bool = False  # The backend speaks HTTP/2 too.
    max_connections: int = 1024  # The peers size their tables from this.


@dataclass(frozen=True)
class Proxy:
    process: Process
    port: int
    tls: bool
    access_log: Path | None

    def url(self, path: str) -> str:
        return f"{'https' if self.tls else 'http'}://{address(self.port)}{path}"
