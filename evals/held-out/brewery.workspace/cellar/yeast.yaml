Y-12:
  strain: Thames Valley ale
  max_generations: 9
Y-31:
  strain: Edinburgh strong ale
  max_generations: 6
Y-47:
  strain: Bohemian lager
  max_generations: 4
Y-58:
  strain: Wallonian farmhouse
  max_generations: 12
