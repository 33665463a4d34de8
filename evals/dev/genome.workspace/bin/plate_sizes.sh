#!/bin/bash
# Prints how many samples each plate holds.
tail -n +2 samples/manifest.tsv | cut -f 2 | sort | uniq -c
