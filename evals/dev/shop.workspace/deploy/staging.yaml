site: staging
replicas: 2
settings: config/blue.ini
