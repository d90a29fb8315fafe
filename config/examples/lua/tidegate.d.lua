---@meta
-- Tidegate's API, for the Lua language server.

---The filter's `config`. It is read-only.
---@type table<string, any>
config = {}

---A header's value, or its values.
---@alias tidegate.Headers table<string, string|number|string[]>

---What a handler returns to answer the request itself.
---@class tidegate.Reply
---@field status integer From 200 to 599.
---@field headers? tidegate.Headers
---@field body? string

---@class tidegate.Message
local Message = {}

---All values of the name, joined. Of Set-Cookie, the first.
---@param name string
---@return string?
function Message:header(name) end

---A copy, by name in lower case. `set-cookie` is a list.
---@return table<string, string|string[]>
function Message:headers() end

---@param name string
---@param value string|number
function Message:set_header(name, value) end

---@param name string
---@param value string|number
function Message:add_header(name, value) end

---@param name string
function Message:remove_header(name) end

---Waits for the whole body, and gives it decoded.
---@return string
function Message:body() end

---@param text string
function Message:set_body(text) end

---@class tidegate.Request: tidegate.Message
---@field method string
---@field host string As the client sent it, in lower case and without the port.
---@field path string As routes see it, before any rewrite, or else what `set_path` was given.
---@field target string The path and query that the upstream is to get.
---@field client string The client's address.
---@field route string
---@field consumer string?
---@field plan string?
---@field id string
---@field vars table For this request and this script.
local Request = {}

---The parameter's first value, decoded.
---@param name string
---@return string?
function Request:query(name) end

---@param name string
---@return string?
function Request:cookie(name) end

---A path parameter of the route, decoded.
---@param name string
---@return string?
function Request:param(name) end

---A claim of a token that an earlier filter has verified, as text.
---@param name string
---@return string?
function Request:claim(name) end

---Keeps the query.
---@param path string
function Request:set_path(path) end

---Sets one parameter, or removes it for nil. With one argument, it replaces the whole query.
---@param name string
---@param value string|number|nil
---@overload fun(self: tidegate.Request, query: string|table<string, string|number>)
function Request:set_query(name, value) end

---Takes the place of the route's action.
---@param name string
function Request:set_upstream(name) end

---@param name string
---@param plan? string By default, that of the config's consumer of this name.
function Request:set_consumer(name, plan) end

---Adds a field to the request's line in the access log.
---@param name string
---@param value string|number|boolean|nil
function Request:log_field(name, value) end

---@class tidegate.Response: tidegate.Message
---@field status integer It can be set.
---@field reason string? The reason code, if the gateway has refused the request.

---@class tidegate.Call
---@field method? string GET, or POST with a body.
---@field path? string With its query. By default, "/".
---@field headers? tidegate.Headers
---@field body? string

---@class tidegate.CallResult: tidegate.Reply
---@field headers table<string, string|string[]>
---@field body string

tidegate = {}

---Waits for the upstream's reply, through its breaker, bulkhead, timeouts and retries.
---@param upstream string
---@param call? tidegate.Call
---@return tidegate.CallResult? reply
---@return string? reason
function tidegate.call(upstream, call) end

---@param algorithm "sha1"|"sha256"|"sha384"|"sha512"
---@param key string
---@param data string
---@return string bytes
function tidegate.hmac(algorithm, key, data) end

---@param data string
---@return string bytes
function tidegate.sha256(data) end

---@param bytes string
---@return string
function tidegate.hex(bytes) end

---Percent-encodes text for a path's segment or a query's value.
---@param text string
---@return string
function tidegate.escape(text) end

---@overload fun(bytes: string): string
tidegate.base64 = {}

---@param bytes string
---@return string
function tidegate.base64.encode(bytes) end

---Takes either alphabet, with or without padding. Nil if it is not Base64.
---@param text string
---@return string?
function tidegate.base64.decode(text) end

---Takes the same time wherever they differ.
---@param one string
---@param other string
---@return boolean
function tidegate.equal(one, other) end

---Searches with RE2, and gives the groups, or else the match, or nil.
---@param text string
---@param pattern string
---@return string? ...
function tidegate.match(text, pattern) end

---@return number seconds Since 1970.
function tidegate.now() end

---Writes a line to the gateway's log.
---@param ... any
function tidegate.log(...) end

---Adds to `tidegate_script_counts_total`.
---@param name string
---@param amount? integer By default, 1.
function tidegate.count(name, amount) end

tidegate.json = {}

---@type lightuserdata
tidegate.json.null = nil

---Raises an error if the text is not JSON.
---@param text string
---@return any
function tidegate.json.decode(text) end

---@param value any
---@return string
function tidegate.json.encode(value) end

---Has a table encoded as an array even when it is empty.
---@param list? any[]
---@return any[]
function tidegate.json.array(list) end

tidegate.shared = {}

---@param key string
---@return string|number|boolean|nil
function tidegate.shared.get(key) end

---@param key string
---@param value string|number|boolean|nil Nil removes the key.
---@param seconds? number Its lifetime.
---@return true? stored
---@return "too_large"? reason
function tidegate.shared.set(key, value, seconds) end

---@param key string
---@param amount? number By default, 1.
---@param seconds? number Its lifetime, if this makes the key.
---@return number sum
function tidegate.shared.incr(key, amount, seconds) end
