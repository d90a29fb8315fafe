-- Answers with an order and its customer, from two services.

local json = tidegate.json

---@param upstream string
---@param path string
---@return table? value
---@return tidegate.Reply? refusal
local function fetch(upstream, path)
  local reply, reason = tidegate.call(upstream, {path = path})
  if reply and reply.status == 200 then return json.decode(reply.body) end
  if reply and reply.status == 404 then return nil, {status = 404} end
  tidegate.log(upstream, "failed:", reply and reply.status or reason)
  return nil, {status = 502, body = upstream .. " is not available"}
end

---@param request tidegate.Request
function on_request(request)
  local order, refusal = fetch("orders", "/orders/" .. tidegate.escape(request:param("id") or ""))
  if not order then return refusal end
  order.customer, refusal = fetch("users", "/users/" .. tidegate.escape(tostring(order.customer_id)))
  return refusal or {status = 200, headers = {["Content-Type"] = "application/json"}, body = json.encode(order)}
end
