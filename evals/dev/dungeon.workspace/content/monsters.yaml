- name: rat
  health: 4
  power: 2
- name: cave bat
  health: 6
  power: 3
- name: slime
  health: 12
  power: 2
- name: bog imp
  health: 15
  power: 5
- name: skeleton
  health: 20
  power: 6
