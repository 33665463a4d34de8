# shellcheck shell=sh
# Copies a kept job's output into the log that log.rs reads: relay DIRECTORY SEGMENT_BYTES
# It stays outside the sandbox. Unlike `head`, `dd` passes on each piece as it comes.

umask 077
n=0
while :; do
    # With nowhere to write, the output is dropped and the job goes on.
    report=$(dd bs=65536 count=64 2>&1 >>"$1/log.$n") ||
        report=$(dd bs=65536 count=1 2>&1 >/dev/null) || exit
    case $report in "0+0 "*) exit ;; esac
    if [ "$(wc -c <"$1/log.$n")" -gt "$2" ]; then
        rm -f -- "$1/log.$((n - 1))"
        n=$((n + 1))
    fi
done
