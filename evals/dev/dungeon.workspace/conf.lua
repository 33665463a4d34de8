function love.conf(t)
  t.identity = "emberdeep"
  t.window.title = "Emberdeep"
  t.window.width = 1280
  t.window.height = 720
  t.modules.physics = false
end
