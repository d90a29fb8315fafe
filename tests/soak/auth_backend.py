"""An auth service and an introspection server. Both take any credential of the form `good.USER.PLAN.ANYTHING`."""

import json
from urllib.parse import parse_qs

from http_backend import Handler


def holder_of(credential: str) -> list[str]:
    """The user and the plan, or nothing."""
    verdict, *fields = credential.split(".")
    return fields[:2] if verdict == "good" else []


class AuthService(Handler):
    def do_GET(self) -> None:
        holder = holder_of(self.headers.get("X-Session", ""))
        self.reply(b"", status=200 if holder else 401, headers=dict(zip(["X-Auth-User", "X-Auth-Plan"], holder)))

    def do_POST(self) -> None:
        holder = holder_of(parse_qs(self.read_body().decode())["token"][0])
        claims = {"active": True, "sub": holder[0], "plan": holder[1]} if holder else {"active": False}
        self.reply(json.dumps(claims).encode(), headers={"Content-Type": "application/json"})
