//! Commands that stop processes, which needs consent wherever those may be the user's own.

use windlass_core::text;
use windlass_process::Process;

use crate::command::Command;
use crate::list::listed;
use crate::word::Word;

const MANAGERS: &str =
    "systemctl service launchctl supervisorctl pm2 docker docker-compose podman pg_ctl apachectl";
const STOPS: &str = "stop restart kill down";

/// What `command` would stop, as the end of the sentence "this command ...".
pub(crate) fn of(command: &Command, knows_its_children: bool) -> Option<String> {
    let only_asks = command.args().iter().any(|word| listed("-0 -l -L --list --help", &word.text));
    let stops = match command.program() {
        _ if only_asks => false,
        "kill" => return kill(command, knows_its_children),
        "pkill" | "killall" | "killall5" | "skill" => true,
        "fuser" => command.has("k", "kill"),
        program if listed(MANAGERS, program) => {
            command.operands().take(3).any(|word| listed(STOPS, &word.text))
        }
        _ => false,
    };
    stops.then(|| "stops a process of the host".into())
}

fn kill(command: &Command, knows_its_children: bool) -> Option<String> {
    let targets = match command.args() {
        [option, _, rest @ ..] if listed("-s -n --signal", &option.text) => rest,
        [signal, rest @ ..] if signal.is_option() && signal.text != "--" => rest,
        all => all,
    };
    let is_own = |word: &&Word| {
        let is_variable = word.open_at.is_some() && !word.text.contains(['(', '`']);
        listed("-- 0 $$ $!", &word.text)
            || word.text.starts_with('%')
            || (is_variable && knows_its_children)
    };
    let others: Vec<_> = targets.iter().filter(|word| !is_own(word)).collect();
    let describe = |word: &&Word| {
        let process = Process::find(word.text.trim_start_matches('-').parse().ok()?)?;
        // Its arguments may hold a secret, so only the start is shown.
        let line = process.command_line();
        let start: Vec<_> =
            line.split(' ').take_while(|word| !word.contains(['=', '@'])).take(3).collect();
        Some(format!(
            "{} (`{}`)",
            process.pid(),
            text::revealed(&text::one_line(&start.join(" "), 120))
        ))
    };
    match others.iter().take(8).map(describe).collect::<Option<Vec<_>>>() {
        // With no target at all, `xargs` brings them.
        _ if others.is_empty() && !targets.is_empty() => None,
        Some(named) if (1..=8).contains(&others.len()) => {
            Some(format!("stops the host's process {}", named.join(", ")))
        }
        _ => Some("stops a process of the host".into()),
    }
}
