# shellcheck shell=bash
# The ancestor of all of a run's commands. Orphans fall to it, so none can slip away.
#
# A request is three fields, each ended by NUL: `run ID COMMAND`, or `TERM|KILL PID ""`.
# A report is a line: `ID started PID` or `ID exited STATUS`.
# Names start with _ so that they replace no variable which commands should inherit.

_pipes=$WINDLASS_PIPES
ulimit -Su "$WINDLASS_PROCESSES" || exit # lowered only for this shell's start
unset WINDLASS_KEEPER WINDLASS_PIPES WINDLASS_PROCESSES

_run() {
    trap : HUP INT TERM
    exec </dev/null 3>"$_pipes/$1"
    set -m # gives the command a process group of its own
    "$BASH" -c "$2" bash >&3 2>&3 3>&- &
    set +m
    exec 3>&-
    echo "$1 started $!"
    while wait $!; _status=$?; ((_status > 128)) && kill -0 $!; do :; done
    # Whoever killed the shell meant its children too.
    ((_status > 128)) && kill -TERM -- "-$!"
    echo "$1 exited $_status"
}

_find_children() {
    local _file _more
    _children=()
    if [[ -e /proc/$$/task/$$/children ]]; then
        for _file in "/proc/$1/task/"*/children; do
            read -ra _more <"$_file"
            _children+=("${_more[@]}")
        done
    else
        read -rd '' -a _children <<<"$(pgrep -P "$1")"
    fi
}

# Signals the group of $2, and every group that a descendant has made.
_signal() {
    local _children _child
    _find_children "$2"
    kill "-$1" -- "-$2"
    [[ $1 == KILL ]] && kill -KILL "$2"
    for _child in "${_children[@]}"; do _signal "$1" "$_child"; done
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

# Windlass has closed the socket, or died. Each round brings the orphans of the last.
for ((_round = 0; _round < 200; _round++)); do
    _find_children $$
    _found=
    for _pid in "${_children[@]}"; do kill -0 "$_pid" && _found=1 && _signal KILL "$_pid"; done
    [[ $_found ]] || break
    ((_round < 3)) || sleep 0.002
done
