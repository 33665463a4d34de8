reads: /data/reads
reference: /data/reference/barley.fa
min_base_quality: 20
min_read_length: 50
min_mapping_quality: 20
min_variant_quality: 40
