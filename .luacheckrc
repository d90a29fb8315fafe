max_line_length = 120

files["config/examples/lua"] = {
  std = "lua54",
  globals = {"on_request", "on_response"},
  read_globals = {"config", "tidegate"},
  not_globals = {"io", "os", "debug", "package", "dofile", "loadfile"},
}
files["config/examples/lua/tidegate.d.lua"] = {globals = {"config", "tidegate"}, ignore = {"212", "241"}}

files["src"] = {std = "lua51", read_globals = {"redis", "KEYS", "ARGV"}}
-- These are joined into one script, so a local of one is used in the next.
files["src/ratelimit/lua"] = {
  ignore = {"211"},
  globals = {"per", "used"},
  read_globals = {
    "add_usage", "advance", "algorithm", "argument", "at", "book", "bucket", "burst", "calendar", "capacity", "clear",
    "cost", "digits", "epoch", "expire_after", "fixed", "gateway", "key", "level", "limit", "now", "part", "read",
    "receipt", "refund", "save", "stored", "take", "write_receipt",
  },
}

files["tests/bench"] = {std = "luajit", globals = {"done"}}

files["src/importers/lua"] = files["config/examples/lua"]
