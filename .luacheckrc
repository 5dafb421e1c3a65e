std = "lua51"
read_globals = { "redis", "cmsgpack", "KEYS", "ARGV" }
