-- A request with no credential goes on as config.consumer.

---@param request tidegate.Request
function on_request(request)
  request:remove_header("X-Anonymous-Consumer")
  if request.consumer then return end
  request:set_consumer(config.consumer)
  request:set_header("X-Anonymous-Consumer", "true")
end
