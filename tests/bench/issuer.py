"""Issues RS256 tokens, with the openssl command."""

import base64
import json
import subprocess
import time

from lab import Lab
from proxy import TOKEN_AUDIENCE, TOKEN_ISSUER


def signed_part(subject: str, algorithm: str = "RS256", **changes: object) -> str:
    """A change to None leaves the claim out."""
    now = int(time.time())
    claims = {"iss": TOKEN_ISSUER, "aud": TOKEN_AUDIENCE, "sub": subject, "iat": now, "exp": now + 86400, **changes}
    parts = ({"alg": algorithm, "typ": "JWT"}, {name: value for name, value in claims.items() if value is not None})
    return ".".join(_base64url(json.dumps(part, separators=(",", ":")).encode()) for part in parts)


class Issuer:
    def __init__(self, lab: Lab) -> None:
        folder = lab.new_folder()
        self._key, self.public_key = folder / "private.pem", folder / "public.pem"
        subprocess.check_call(["openssl", "genrsa", "-out", self._key, "2048"])
        subprocess.check_call(["openssl", "pkey", "-in", self._key, "-pubout", "-out", self.public_key])

    def sign(self, text: str) -> str:
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", self._key], input=text.encode())
        return f"{text}.{_base64url(signature)}"


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
