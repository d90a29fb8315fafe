-- Asks the users service whose session a cookie is, and keeps the answer for config.seconds.

---@param session string
---@return string? user As JSON, or empty text for nobody. Nil if the service has failed.
local function look_up(session)
  -- A hash, since the client chooses the cookie's length.
  local key = "session:" .. tidegate.sha256(session)
  local known = tidegate.shared.get(key)
  if type(known) == "string" then return known end

  local reply = tidegate.call("users", {path = "/session", headers = {["X-Session"] = session}})
  if not reply or (reply.status ~= 200 and reply.status ~= 404) then return nil end
  local user = reply.status == 200 and reply.body or ""
  tidegate.shared.set(key, user, config.seconds)
  return user
end

---@param request tidegate.Request
function on_request(request)
  local session = request:cookie("session")
  local found = not session and "" or look_up(session)
  if not found then return {status = 503, body = "sessions cannot be checked"} end
  if found == "" then return {status = 401, body = "sign in first"} end
  local user = tidegate.json.decode(found)
  request:set_consumer(user.name, user.plan)
  request:set_header("X-User", user.name)
end
