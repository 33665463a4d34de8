#!/bin/bash
# Builds the indexes of a reference genome.
set -eu
fasta=${1:?usage: index_reference.sh FASTA}
samtools faidx "$fasta"
bwa index "$fasta"
