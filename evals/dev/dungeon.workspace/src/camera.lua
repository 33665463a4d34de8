local TILE = 32

local camera = { x = 0, y = 0 }

function camera.follow(column, row)
  camera.x = math.max(0, column * TILE - love.graphics.getWidth() / 2)
  camera.y = math.max(0, row * TILE - love.graphics.getHeight() / 2)
end

return camera
