#!/bin/bash
# Checks what goes into a release, and prints its checksums.
cd "$(dirname "$0")/.." || exit 1
mapfile -t files < release/contents.lst
for file in "${files[@]}"; do
    if [[ $file == *.cal ]] && grep -qvE '^[a-z]+ -?[0-9.]+$' "$file"; then
        echo "package: $file is malformed" >&2
        exit 1
    fi
done
sha256sum "${files[@]}"
