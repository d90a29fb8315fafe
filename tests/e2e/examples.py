"""Finds the project's example configs, and stands in for the files and variables that they expect."""

import json
import os
import re
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.algorithms import RSAAlgorithm

from harness import ROOT, run_tool

SECRET = "0123456789abcdef" * 2
# The first pattern that is found in a variable's name gives its value.
VARIABLES = {
    "REDIS.*URL": "redis://127.0.0.1:6379",
    "URL|ISSUER|ORIGIN": "https://127.0.0.1:9443",
    "ADDR|ENDPOINT|BACKEND|UPSTREAM": "127.0.0.1:9001",
    "PORT$": "9002",
    "HOST$|IP$": "127.0.0.1",
}
FILE_SETTING = re.compile(r"""\b(cert|key|ca|client_ca|public_key|jwks_file): +["']?([\w.-]*[./][\w./-]+)["']?""")


@dataclass
class Example:
    name: str
    text: str
    # None for a block in the docs.
    file: Path | None = None

    def included(self):
        """The files that its `include` names."""
        entries = yaml.safe_load(self.text).get("include", []) if self.file else []
        globs = [entry["files"] if isinstance(entry, dict) else entry for entry in entries]
        return [file for glob in globs for file in sorted(self.file.parent.glob(glob))]


def is_config(text):
    return re.search(r"^(listeners|kubernetes):", text, re.M)


def find_examples():
    for folder in ("config", "docker", "packaging"):
        for file in sorted(file for suffix in ("yaml", "yml") for file in (ROOT / folder).rglob(f"*.{suffix}")):
            # Under these two, a file with no listeners must be a mistake. Deeper, it is included or is a CI job.
            if file.parent in (ROOT / "config", ROOT / "config/examples") or is_config(file.read_text()):
                yield Example(str(file.relative_to(ROOT)), file.read_text(), file)
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"^ *```ya?ml\n(.*?)^ *```", text, re.M | re.S):
            if is_config(body := textwrap.dedent(block[1])):
                line = text.count("\n", 0, block.start()) + 1
                yield Example(f"{page.relative_to(ROOT)}:{line}", body)


class StandIns:
    def __init__(self, folder, certificate):
        public = rsa.generate_private_key(65537, 2048).public_key()
        self.files = {
            "cert": certificate.cert, "key": certificate.key, "ca": certificate.cert, "client_ca": certificate.cert,
            "public_key": folder / "public.pem", "jwks_file": folder / "jwks.json",
        }
        self.files["public_key"].write_bytes(public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
        self.files["jwks_file"].write_text(json.dumps({"keys": [json.loads(RSAAlgorithm.to_jwk(public))]}))
        password_hash = run_tool("htpasswd", "-niB", "user", input=SECRET).stdout.strip().partition(":")[2]
        self.values = {**VARIABLES, "PASSWORD|HASH": password_hash}

    def value_of(self, name):
        # Secrets differ, because two consumers cannot share a key.
        return next((value for words, value in self.values.items() if re.search(words, name, re.I)), SECRET + name)

    def environment(self, example):
        """Sets the variables that have no default, and unsets those that have one."""
        text = example.text + "".join(file.read_text() for file in example.included())
        named = set(re.findall(r"\$\{(\w+)", text))
        inherited = {name: value for name, value in os.environ.items() if name not in named}
        return inherited | {name: self.value_of(name) for name in re.findall(r"\$\{(\w+)\}", text)}

    def copy(self, example, folder):
        """Copies the example with its neighbours, and points it at stand-ins for the files that it does not ship."""
        if example.file:
            shutil.copytree(example.file.parent, folder, dirs_exist_ok=True)

        def setting(found):
            shipped = not found[2].startswith("/") and (folder / found[2]).exists()
            return found[0] if shipped else f"{found[1]}: {json.dumps(str(self.files[found[1]]))}"

        def mounted_secret(found):
            name = found[1].replace("/", "_") + ".secret"
            (folder / name).write_text(self.value_of(found[1]) + "\n")
            return "${file:" + name + "}"

        path = folder / "example.yaml"
        path.write_text(re.sub(r"\$\{file:([^}]+)\}", mounted_secret, FILE_SETTING.sub(setting, example.text)))
        return path
