- title: The Kennels
  map: floor1.map
  boss: cinder_hound
- title: Rotting Fen
  map: floor2.map
  boss: mire_queen
- title: Sunken Vault
  map: floor3.map
  boss: brass_abbot
- title: Glass Orchard
  map: floor4.map
  boss: pale_stag
