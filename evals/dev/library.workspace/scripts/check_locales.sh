#!/bin/bash
# Lists the messages that a translation lacks.
cd "$(dirname "$0")/../locale" || exit 1
status=0
for file in *.po; do
    while read -r line; do
        grep -qxF "$line" "$file" || { echo "$file lacks $line"; status=1; }
    done < <(grep '^msgid' messages.pot)
done
exit $status
