health: 90
power: 8
armour: 2
drops: Smouldering Collar
