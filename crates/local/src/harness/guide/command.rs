//! Running a program: the harness knows how a script is started, and the model adds the arguments.

use serde_json::json;
use windlass_core::{Block, Observation};

use super::{Next, Notes, Voice, words};
use crate::error::Result;
use crate::harness::grammar::literal;

const TRIES: usize = 3;
const INTERPRETERS: [(&str, &str); 5] =
    [(".py", "python3"), (".sh", "bash"), (".js", "node"), (".rb", "ruby"), (".pl", "perl")];

pub(super) fn next(voice: &mut Voice, notes: &Notes) -> Result<Next> {
    let tried = notes.calls_of("bash");
    if tried.len() >= TRIES || tried.last().is_some_and(|(_, seen)| !is_miscalled(seen)) {
        return Ok(Next::Answer);
    }
    if !notes.has_tool("bash") {
        return Ok(Next::Menu);
    }
    let turns = notes.chat(include_str!("prompts/command.txt"));
    let Some(said) = voice.say(&turns, &grammar(notes))? else { return Ok(Next::Menu) };
    let args = json!({"command": said.lines().nth(1).unwrap_or_default().trim()});
    Ok(match tried.iter().any(|(call, _)| call.args == args) {
        // The model sees nothing wrong with the command, so the failure is the finding.
        true => Next::Answer,
        false => Next::Step(vec![Block::call("bash", args)]),
    })
}

/// Whether there are records to read and no script to run.
pub(super) fn is_needless(notes: &Notes) -> bool {
    let is_script = |path: &str| INTERPRETERS.iter().any(|(end, _)| path.ends_with(end));
    let is_log = |path: &&str| {
        path.contains("log") && !is_script(path) && words::hits(&notes.words, path) > 0
    };
    let has_logs = notes.listed.iter().any(is_log)
        || (!notes.listed.iter().any(|path| is_script(path))
            && notes.listed.iter().any(|path| path.ends_with(".log")));
    !notes.named.iter().any(|path| is_script(path)) && (has_logs || notes.has_tool("query_sql"))
}

/// Whether the command line was at fault, so that the output says nothing about the program.
fn is_miscalled(seen: &Observation) -> bool {
    let text = seen.text.to_lowercase();
    let signs =
        ["exit code 126", "exit code 127", "usage:", "can't open file", "no module named pytest"];
    seen.error.is_some() && signs.iter().any(|sign| text.contains(sign))
}

/// One line in a code block. If the task names scripts, it starts one of them.
pub(super) fn grammar(notes: &Notes) -> String {
    let files = notes.files();
    let starts = notes.named.iter().filter_map(|path| {
        let source = files.get(path.as_str())?;
        let direct = format!("./{path}");
        let start = match INTERPRETERS.iter().find(|(end, _)| path.ends_with(end)) {
            // Started as the user starts it, it fails as it does for them.
            _ if source.starts_with("#!") && notes.task.contains(&direct) => direct,
            Some((_, interpreter)) => format!("{interpreter} {path}"),
            None if source.starts_with("#!") => direct,
            None => return None,
        };
        // The path goes to a shell unquoted.
        if !path.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c)) {
            return None;
        }
        // Offered arguments that the script never reads, a small model invents some.
        // "offset" is in the note on a file that was cut, whose unseen part may read them.
        let may_take = ["arg", "ARG", "$1", "${1", "$@", "click", "typer", "offset"];
        let rest = if may_take.iter().any(|sign| source.contains(sign)) {
            r"/( .{1,160})?\n/"
        } else {
            ""
        };
        Some(format!("{} {rest}", literal(&start)))
    });
    let starts: Vec<_> = starts.collect();
    let line = if starts.is_empty() { r"/[a-z.].{0,160}\n/".into() } else { starts.join(" | ") };
    format!("start: {} ({line})", literal("```bash\n"))
}
