local inventory = {}

function inventory.add(pack, item)
  assert(#pack.items < pack.capacity)
  table.insert(pack.items, item)
end

function inventory.equip(hero, item)
  assert(item.durability > 0)
  hero.worn[item.place] = item
end

function inventory.drop(pack, index)
  local item = table.remove(pack.items, index)
  assert(not item.cursed)
  return item
end

function inventory.sell(hero, item)
  assert(item.price ~= nil)
  hero.gold = hero.gold + item.price
end

return inventory
