local cfg = {}

function cfg.read(path)
  local values = {}
  for line in love.filesystem.lines(path) do
    local key, value = line:match("^([%w_]+) = (.+)$")
    if key then values[key] = tonumber(value) or value end
  end
  return values
end

return cfg
