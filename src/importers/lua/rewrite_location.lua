-- Puts config.host, or else the client's Host, in the URL of the header config.name.

---@param response tidegate.Response
---@param request tidegate.Request
function on_response(response, request)
  local scheme, version, rest = tidegate.match(response:header(config.name) or "", config.pattern)
  if not scheme then return end
  local keeps_version = config.strip_version == "never" or
    (config.strip_version == "as_in_request" and request.path:find("^/v%d+/"))
  local host = config.host or request:header("X-Forwarded-Host") or request.host
  response:set_header(config.name, scheme .. "://" .. host .. (keeps_version and version or "") .. rest)
end
