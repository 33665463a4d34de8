local input = require("src.input")
local world = require("src.world")

function love.load()
  input.load("settings/input.cfg")
  world.enter(1)
end

function love.keypressed(key)
  world.turn(input.action(key))
end
