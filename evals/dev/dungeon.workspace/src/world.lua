local camera = require("src.camera")
local save = require("src.save")

local world = { floor = 0, turns = 0, x = 0, y = 0 }

function world.enter(floor)
  world.floor = floor
  camera.follow(world.x, world.y)
end

function world.turn(action)
  if not action then return end
  world.turns = world.turns + 1
  save.tick(world.turns)
end

return world
