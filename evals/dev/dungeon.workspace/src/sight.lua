local sight = {}

function sight.reaches(hero, x, y)
  return (hero.x - x) ^ 2 + (hero.y - y) ^ 2 <= hero.light ^ 2
end

return sight
