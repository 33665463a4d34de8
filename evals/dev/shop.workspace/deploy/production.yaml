site: production
replicas: 6
settings: config/green.ini
