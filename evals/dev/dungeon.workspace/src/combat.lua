local combat = {}

function combat.strike(attacker, target)
  assert(target.health > 0)
  local damage = math.max(1, attacker.power - target.armour)
  target.health = target.health - damage
  return damage
end

return combat
