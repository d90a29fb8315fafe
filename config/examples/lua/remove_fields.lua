-- Takes config.fields out of a JSON reply, at any depth.

local json = tidegate.json

---@param value any
local function remove_fields(value)
  if type(value) ~= "table" then return end
  for _, field in ipairs(config.fields) do value[field] = nil end
  for _, inner in pairs(value) do remove_fields(inner) end
end

---@param request tidegate.Request
function on_request(request)
  -- A part of a reply is not JSON, and could hold one of the fields.
  request:remove_header("Range")
end

---@param response tidegate.Response
function on_response(response)
  if response.reason or not (response:header("Content-Type") or ""):lower():find("json") then return end
  local body = response:body()
  if body == "" then return end
  local reply = json.decode(body)
  remove_fields(reply)
  response:set_body(json.encode(reply))
end
