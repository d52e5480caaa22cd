local sent = 0

function init(arguments)
  body, sensors, start = arguments[1], tonumber(arguments[3]), tonumber(arguments[4])
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. arguments[2]
end

function request()
  sent = sent + 1
  local values = { SENSOR = sent % sensors, TIME = start + math.floor(sent / sensors) }
  return wrk.format(nil, nil, nil, (body:gsub("%$(%u+)", values)))
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(('{"requests": %d, "rate": %f, "median_ms": %f, "p99_ms": %f, "errors": %d}'):format(
    summary.requests, 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, errors))
end
