"""Self-signed certificates, each of which is its own CA."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import run_tool

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


@dataclass
class Certificate:
    cert: Path
    key: Path


def make_certificate(folder: Path, name: str) -> Certificate:
    """Valid for `name` and for 127.0.0.1."""
    made = Certificate(folder / f"{name}.pem", folder / f"{name}.key")
    run_tool(
        "openssl", "req", "-x509", *NEW_KEY, "-days", "365",
        "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name},IP:127.0.0.1",
        "-out", made.cert, "-keyout", made.key,
    )
    return made


def tls_listener(*certificates: Certificate, **tls: str) -> dict[str, Any]:
    pairs = [{"cert": str(each.cert), "key": str(each.key)} for each in certificates]
    return {"address": "127.0.0.1:0", "tls": {"certificates": pairs, **tls}}


class Authority:
    """Issues and revokes clients' certificates."""

    def __init__(self, folder: Path, name: str = "ca") -> None:
        self.folder = folder / name
        self.folder.mkdir()
        self.ca, self.crl = self.folder / "ca.pem", self.folder / "ca.crl"
        (self.folder / "index").touch()
        (self.folder / "ca.cnf").write_text(
            "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncertificate=ca.pem\nprivate_key=ca.key\n"
            "default_md=sha256\ndefault_crl_days=30\n")
        self.openssl("req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-keyout", "ca.key", "-out", "ca.pem")
        self.revoke()

    def openssl(self, *arguments: str | Path) -> None:
        run_tool("openssl", *arguments, cwd=self.folder)

    def issue(self, name: str, *alternatives: str) -> Path:
        names = ["-addext", "subjectAltName=" + ",".join(alternatives)] if alternatives else []
        self.openssl("req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-CA", "ca.pem", "-CAkey", "ca.key", *names,
                     "-addext", "basicConstraints=CA:FALSE", "-keyout", f"{name}.key", "-out", f"{name}.pem")
        return self.folder / f"{name}.pem"

    def revoke(self, *certificates: Path) -> None:
        for each in certificates:
            self.openssl("ca", "-config", "ca.cnf", "-revoke", each)
        self.openssl("ca", "-config", "ca.cnf", "-gencrl", "-out", "ca.crl")
