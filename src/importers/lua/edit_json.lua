-- Applies config.edits to the members of a JSON body, of the side that config.side names.

---@param object table
---@param edit table
local function apply(object, edit)
  local old = object[edit.name]
  if edit.verb == "remove" then
    object[edit.name] = nil
  elseif edit.verb == "rename" and old ~= nil then
    object[edit.name] = nil
    object[edit.value] = old
  elseif (edit.verb == "replace" and old ~= nil) or (edit.verb == "add" and old == nil) then
    object[edit.name] = edit.value
  elseif edit.verb == "append" then
    local list = type(old) == "table" and old or {old}
    list[#list + 1] = edit.value
    object[edit.name] = list
  end
  if not config.at_any_depth then return end
  for _, inner in pairs(object) do
    if type(inner) == "table" then apply(inner, edit) end
  end
end

---@param message tidegate.Request|tidegate.Response
local function edit_body(message)
  if not (message:header("Content-Type") or ""):lower():find("application/json", 1, true) then return end
  local is_json, body = pcall(tidegate.json.decode, message:body())
  if not is_json or type(body) ~= "table" or (#body > 0 and not config.at_any_depth) then return end
  for _, edit in ipairs(config.edits) do apply(body, edit) end
  message:set_body(tidegate.json.encode(body))
end

if config.side == "request" then on_request = edit_body else on_response = edit_body end
