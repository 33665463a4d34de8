# shellcheck shell=bash
# The ancestor of a kept job, which needs nothing of Windlass. It lasts while any process of the
# job does, or until a line comes on its input. Then it writes the job's status to its stderr.

_command=$WINDLASS_COMMAND _stop=
unset WINDLASS_COMMAND WINDLASS_PIPES
exec 3>&2 2>/dev/null
trap : HUP INT
trap _stop=1 TERM
set -m # without it, the command would ignore SIGINT
"$BASH" -c "$_command" bash </dev/null 2>&1 3>&- &
set +m

_alone=0 # for how many rounds only a daemon was left
while [[ ! $_stop ]] && _signal_all 0; do
    kill -0 $! || ((_alone++))
    if read -rt 0.2 _; then _stop=1; elif (($? <= 128)); then sleep 1; fi
done

if [[ $_stop ]]; then
    _signal_all TERM
    for ((_round = 0; _round < 100; _round++)); do
        _signal_all 0 || break
        sleep 0.05
    done
    _kill_all
    echo '"stopped"' >&3
elif wait $!; _status=$?; ((_status == 0 && _alone > 1)); then
    echo '"unknown"' >&3
else
    echo "{\"exited\": $_status}" >&3
fi
