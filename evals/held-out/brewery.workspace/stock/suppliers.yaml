S1:
  name: Ashcombe Maltings
  lead_days: 5
S2:
  name: Teme Hop Growers
  lead_days: 12
S3:
  name: Brightwell Cans
  lead_days: 21
