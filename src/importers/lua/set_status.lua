---@param response tidegate.Response
function on_response(response)
  if not response.reason and response.status ~= 101 then response.status = config.status end
end
