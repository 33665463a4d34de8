health: 280
power: 19
armour: 5
drops: Prism Antler
