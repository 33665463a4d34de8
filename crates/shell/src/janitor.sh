# shellcheck shell=sh
# Removes a keeper's directory ($1) and its placeholders (the rest) once it has gone. It stays
# outside the sandbox, and its input is the keeper's stderr, so it works after kill -9 too.

trap '' HUP INT TERM
while read -r _; do :; done
directory=$1
shift
for path; do
    # shellcheck disable=SC3065 # every sh of Linux and macOS has -k
    [ -k "$path" ] && rmdir -- "$path"
done
rm -rf -- "$directory" || { chmod -R u+rwX -- "$directory" && rm -rf -- "$directory"; }
