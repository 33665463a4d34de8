health: 210
power: 14
armour: 9
drops: Tarnished Censer
