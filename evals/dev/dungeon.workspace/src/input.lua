local cfg = require("src.cfg")

local input = { actions = {} }

function input.load(path)
  local scheme = cfg.read(path).scheme
  for action, key in pairs(cfg.read("settings/schemes/" .. scheme .. ".cfg")) do
    input.actions[key] = action
  end
end

function input.action(key)
  return input.actions[key]
end

return input
