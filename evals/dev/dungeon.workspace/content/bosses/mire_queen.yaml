health: 160
power: 11
armour: 3
drops: Reed Sceptre
