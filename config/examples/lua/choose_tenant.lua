-- Sends a tenant that config.upstreams names to its own upstream. Others go where the route says.

---@param request tidegate.Request
function on_request(request)
  local tenant = request:header("X-Tenant")
  if not tenant then return {status = 400, body = "X-Tenant is missing"} end
  request:log_field("tenant", tenant)
  local upstream = config.upstreams[tenant]
  if upstream then request:set_upstream(upstream) end
end
