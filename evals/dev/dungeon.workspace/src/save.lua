local FORMAT = 13
local SAVE_SLOTS = 7
local AUTOSAVE_TURNS = 250

local save = { slot = 1 }

function save.choose(slot)
  save.slot = math.min(slot, SAVE_SLOTS)
end

function save.tick(turns)
  if turns % AUTOSAVE_TURNS == 0 then
    love.filesystem.write("slot" .. save.slot, FORMAT .. " " .. turns)
  end
end

return save
