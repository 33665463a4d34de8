# shellcheck shell=bash
# Ending the processes below this shell. It comes before keeper.sh and service.sh.
# Names start with _ so that they replace no variable which commands should inherit.

ulimit -Su "$WINDLASS_PROCESSES" || ulimit -Su hard # lowered only for this shell's start
unset WINDLASS_SCRIPT WINDLASS_PROCESSES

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

# Signals all that this shell has started or adopted, and fails if there is nothing.
_signal_all() {
    local _children _child _found=
    _find_children $$
    for _child in "${_children[@]}"; do
        kill -0 "$_child" || continue
        _found=1
        [[ $1 == 0 ]] && break
        _signal "$1" "$_child"
        kill -0 -- "-$_child" || kill "-$1" "$_child" # it leads no group
    done
    [[ $_found ]]
}

# Each round brings the orphans of the last.
_kill_all() {
    for ((_round = 0; _round < 200; _round++)); do
        _signal_all KILL || break
        ((_round < 3)) || sleep 0.002
    done
}
