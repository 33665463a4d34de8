# shellcheck shell=sh
# Tidies up once a keeper has gone: janitor DIRECTORY [PLACEHOLDER... -- FORBIDDEN_FILE...]
# It is a watchdog outside the sandbox, whose input the keeper holds, so it works after kill -9 too.

directory=$1
shift
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    # shellcheck disable=SC3065 # every sh of Linux and macOS has -k
    [ -k "$1" ] && rmdir -- "$1"
    shift
done
[ $# -gt 1 ] && rm -f "$@"
rm -rf -- "$directory" || { chmod -R u+rwX -- "$directory" && rm -rf -- "$directory"; }
