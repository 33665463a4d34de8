#!/bin/bash
# Prints how many variants a VCF file has on each chromosome.
set -eu
vcf=${1:?usage: count_variants.sh VCF}
while read -r name; do
  echo "$name $(cut -f 1 "$vcf" | grep -cx "$name")"
done < reference/chromosomes.txt
