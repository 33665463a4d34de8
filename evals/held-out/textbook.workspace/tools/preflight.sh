#!/usr/bin/env bash
# Checks the photographs against what the printer accepts.
cd "$(dirname "$0")/.." || exit 2
status=0
while read -r photo pixels width_mm space; do
  [ "$photo" = photo ] && continue
  dpi=$((pixels * 254 / width_mm / 10))
  if [ "$dpi" -lt 300 ]; then
    echo "REJECTED $photo: $dpi dpi, below the printer's minimum"
    status=1
  fi
  if [ "$space" != grey ]; then
    echo "REJECTED $photo: colour space $space"
    status=1
  fi
done < figures/scans.tsv
echo "preflight finished"
exit $status
