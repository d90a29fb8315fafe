-- Admits a request whose X-Signature is the HMAC-SHA256 of its body, in hex.

---@param request tidegate.Request
function on_request(request)
  local signature = tidegate.hex(tidegate.hmac("sha256", config.secret, request:body()))
  if not tidegate.equal(signature, request:header("X-Signature") or "") then
    tidegate.count("bad_signature")
    return {status = 401, body = "bad signature"}
  end
  request:set_header("X-Verified", "yes")
end
