-- A request() or response() hook slows wrk down, so there is one only where requests must differ.
-- luacheck: globals init request wrk
local modes = {}

function modes.distinct()
    local count = 0
    function request()
        count = count + 1
        return wrk.format(nil, wrk.path .. "?n=" .. count)
    end
end

function modes.upload(file)
    wrk.method = "POST"
    wrk.body = assert(io.open(file, "rb")):read("*a")
end

function modes.tokens(file)
    local requests, last = {}, 0
    for token in io.lines(file) do
        wrk.headers["Authorization"] = "Bearer " .. token
        requests[#requests + 1] = wrk.format()
    end
    function request()
        last = last % #requests + 1
        return requests[last]
    end
end

function init(args)
    if args[1] then modes[args[1]](args[2]) end
end

function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    io.write(string.format("%d %d %d %d %d\n",
        summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99)))
end
