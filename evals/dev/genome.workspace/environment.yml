name: awn
channels:
  - conda-forge
  - bioconda
dependencies:
  - python=3.11
  - fastp=0.23.4
  - bwa=0.7.18
  - samtools=1.20
  - bcftools=1.19
