- code: c_ash
  name: Warden
  health: 34
- code: c_elm
  name: Tinker
  health: 22
- code: c_oak
  name: Hexer
  health: 18
- code: c_yew
  name: Scout
  health: 25
