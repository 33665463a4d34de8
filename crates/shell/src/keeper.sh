# shellcheck shell=bash
# The ancestor of all of a run's commands. Orphans fall to it, so none can slip away.
#
# A request is three fields, each ended by NUL: `run ID COMMAND`, or `TERM|INT|KILL PID ""`.
# A report is a line: `ID started PID` or `ID exited STATUS`.

_pipes=$WINDLASS_PIPES
unset WINDLASS_PIPES

_run() {
    trap : HUP INT TERM
    exec </dev/null 3>"$_pipes/$1"
    [[ -p $_pipes/$1.in ]] && exec <"$_pipes/$1.in"
    set -m # gives the command a process group of its own
    # The variable tells whose an orphan is.
    WINDLASS_COMMAND_ID=$1 "$BASH" -c "$2" bash <&0 >&3 2>&3 3>&- &
    set +m
    exec </dev/null 3>&-
    echo "$1 started $!"
    while wait $!; _status=$?; ((_status > 128)) && kill -0 $!; do :; done
    # Whoever killed the shell meant its children too.
    ((_status > 128)) && kill -TERM -- "-$!"
    echo "$1 exited $_status"
}

trap : HUP INT TERM
set -m # without it, commands would ignore SIGINT
while IFS= read -rd '' _verb && IFS= read -rd '' _id && IFS= read -rd '' _command; do
    if [[ $_verb == run ]]; then
        _run "$_id" "$_command" &
        disown
    else
        _signal "$_verb" "$_id"
    fi
done

# Windlass has closed the socket, or died.
_kill_all
