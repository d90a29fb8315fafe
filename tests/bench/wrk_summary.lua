-- A request() or response() hook slows wrk down, so there is one only where every URL must differ.
-- luacheck: globals init request, read globals wrk
function init(args)
    if args[1] ~= "distinct" then return end
    local count = 0
    function request()
        count = count + 1
        return wrk.format(nil, wrk.path .. "?n=" .. count)
    end
end

function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    io.write(string.format("%d %d %d %d %d\n",
        summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99)))
end
