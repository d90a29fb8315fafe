"""Scripts that wait for calls and bodies, share a count, change with each edit, and fail."""

import hashlib
import random

from feature import Feature
from messages import new_id
from outcomes import Interrupted, expect
from site_plan import PLANS, Config, key_of, route
from traffic import Check

# Its global must be the same request's after each wait.
WAITING = """
function on_request(request)
  owner = request.consumer .. " " .. request.id
  local reply, reason = tidegate.call("app", {body = request:body(), method = "PUT"})
  if not reply or reply.body ~= request:body() then
    return {status = 502, headers = {["Tidegate-Reason"] = reason or "another body"}}
  end
  request:set_header("X-Owner", owner)
  request:set_header("X-Count", tostring(tidegate.shared.incr(request:header("X-Round"), 1, 120)))
  request:set_header("X-Edit", "EDIT")
  request:set_body(reply.body)
end

function on_response(response)
  response:set_header("X-Digest", tidegate.hex(tidegate.sha256(response:body())))
  response:set_header("X-Owner", owner)
  response:set_header("X-Edit", "EDIT")
end
"""
FAILING = """
function on_request(request)
  while request:query("how") == "loop" do end
  error("as asked")
end
"""


class Lua(Feature):
    def config(self, edit: int) -> Config:
        return {"routes": [
            route("script", "api_key", {"lua": {"file": "waiting.lua", "cpu": "10s"}}),
            route("failing-script", {"lua": {"code": FAILING, "cpu": "2ms"}})]}

    def files(self, edit: int) -> dict[str, str]:
        return {"waiting.lua": WAITING.replace("EDIT", str(edit))}

    def visit(self) -> None:
        key = new_id()
        for count in (1, 2, 3):
            user = random.choice(list(PLANS))
            answer = self.site.ask("/script", key_of(user) | {"X-Round": key}, method="POST")
            seen, headers = answer.served(), answer.reply.headers
            expect({seen.headers["x-owner"], headers["X-Owner"]}, {f"{user} {answer.request_id}"}, "the global")
            expect(headers["X-Digest"], hashlib.sha256(answer.reply.body).hexdigest(), "the digest")
            expect(headers["X-Edit"], seen.headers["x-edit"], "the script on which the request ended")
            expect(seen.headers["x-count"], str(count), "the shared count", Interrupted)

    def failures(self) -> None:
        for how in ("error", "loop"):
            self.site.ask(f"/failing-script?how={how}").refused(500, "script_error")

    def checks(self) -> list[Check]:
        # Two at once, so that their waits interleave.
        return [
            *(Check(f"calls, bodies and shared, client {number}", self.visit, pause=0.15) for number in (1, 2)),
            Check("errors and loops", self.failures, pause=1)]
