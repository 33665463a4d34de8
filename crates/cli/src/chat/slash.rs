//! The commands that start with a slash.

use std::io::Read;

use anyhow::{Context, Result};
use windlass::host::{CustomCommands, Source};
use windlass::tools::Mode;
use windlass::{Event, Session};
use windlass_runtime::driving::stored_file;

use super::console::Console;
use super::conversation::{Conversation, Outcome};
use super::{changes, earlier, model_choice};
use crate::display::{self, ACTION, Line, PLAIN, warn};
use crate::exit::misuse;

/// More than a terminal's scrollback holds.
const MOST_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Help,
    Model,
    Approval,
    Plan,
    Diff,
    Undo,
    Redo,
    Output,
    Compact,
    Cost,
    Continue,
    Resume,
    New,
    Quit,
}

/// Each command with its name, the words that it takes, and what it does.
const COMMANDS: [(Command, &str, &str, &str); 14] = [
    (Command::Help, "/help", "", "list the commands and keys"),
    (Command::Model, "/model", "[NAME]", "go on with another model"),
    (Command::Approval, "/approval", "[MODE]", "go on in the mode auto, ask or read-only"),
    (Command::Plan, "/plan", "[TASK|off]", "plan first and wait for approval; or show the plan"),
    (Command::Diff, "/diff", "[PATH…]", "show what this conversation has changed"),
    (
        Command::Undo,
        "/undo",
        "[PATH…]",
        "revert the last request that changed files; takes --force",
    ),
    (Command::Redo, "/redo", "[PATH…]", "take back the last /undo"),
    (Command::Output, "/output", "[CALL]", "show all of a tool's output, such as 3.1"),
    (Command::Compact, "/compact", "", "summarise the steps so far, to make room"),
    (Command::Cost, "/cost", "", "show the tokens and money spent"),
    (Command::Continue, "/continue", "", "carry on a request that was stopped"),
    (Command::Resume, "/resume", "[RUN]", "take up an earlier run of this workspace"),
    (Command::New, "/new", "", "start a new conversation"),
    (Command::Quit, "/quit", "", "leave"),
];

const KEYS: [(&str, &str); 10] = [
    ("Enter", "send; while it works, steer the next step"),
    ("Ctrl-J, \\ Enter", "start a new line"),
    ("Up, Down", "go through earlier messages"),
    ("Ctrl-G", "write the message in $EDITOR"),
    ("@, Tab", "name a file; a picture is attached, also one that is dragged in"),
    ("!COMMAND", "run a shell line yourself; the model sees its output"),
    ("Shift-Tab", "switch between the approval modes auto and ask"),
    ("Ctrl-O", "show all of the latest output"),
    ("Esc, Ctrl-C", "stop the work; Ctrl-C also clears the input"),
    ("Ctrl-D", "leave"),
];

/// What a line asks for.
pub(super) enum Order<'a> {
    Message,
    Shell(&'a str),
    BuiltIn(Command, &'a str),
    /// The message that a command from a file stands for.
    Custom(String),
}

/// The shell line after a `!`. Markdown's `![picture]`, `!!` and `!=` are only words.
pub(super) fn shell_line(line: &str) -> Option<&str> {
    let command = line.strip_prefix('!').filter(|rest| !rest.starts_with(['[', '!', '=']))?;
    Some(command.trim()).filter(|command| !command.is_empty())
}

/// Reads a `line`. It is a shell line only if a person has just `typed` it.
pub(super) fn parse<'a>(line: &'a str, typed: bool, custom: &CustomCommands) -> Result<Order<'a>> {
    if let Some(command) = shell_line(line).filter(|_| typed) {
        return Ok(Order::Shell(command));
    }
    let (name, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    match (built_in(name), custom.expand(line)) {
        (Some((_, name, "", _)), _) if !words.trim().is_empty() => {
            Err(misuse(format!("{name} takes nothing after it")))
        }
        (Some((command, ..)), _) => Ok(Order::BuiltIn(command, words.trim())),
        (None, Some(text)) => Ok(Order::Custom(text)),
        (None, None) if name.strip_prefix('/').is_some_and(is_name) => Err(misuse(format!(
            "there is no command {name}; /help lists them, and a space before it makes it a message"
        ))),
        // Such as "/etc/hosts is odd".
        (None, None) => Ok(Order::Message),
    }
}

fn built_in(name: &str) -> Option<(Command, &'static str, &'static str, &'static str)> {
    let name = match name {
        "/" => "/help",
        "/exit" => "/quit",
        "/clear" => "/new",
        "/approvals" | "/permissions" => "/approval",
        name => name,
    };
    COMMANDS.into_iter().find(|(_, known, ..)| *known == name)
}

/// Each command's name, the words that it takes, and what it does.
pub(super) fn all(custom: &CustomCommands) -> Vec<[String; 3]> {
    let own = COMMANDS.map(|(_, name, words, what)| [name, words, what].map(String::from));
    let custom = custom.found.iter().map(|command| {
        [format!("/{}", command.name), command.hint.clone(), command.description.clone()]
    });
    own.into_iter().chain(custom.filter(|[name, ..]| built_in(name).is_none())).collect()
}

/// Says which files give no command, and why.
pub(super) fn warn_of_unused(custom: &CustomCommands) {
    custom.warnings.iter().for_each(warn);
    for command in custom.found.iter().filter(|it| built_in(&format!("/{}", it.name)).is_some()) {
        warn(format_args!("{} is left out: /{} is built in", command.path.display(), command.name));
    }
}

impl Command {
    pub(super) async fn obey(
        self,
        words: &str,
        console: &mut impl Console,
        conversation: &mut Conversation,
    ) -> Outcome {
        match (self, words) {
            (Self::Help, _) => help(console, conversation),
            (Self::Approval, mode) => approval(console, conversation, mode).await?,
            (Self::Model, name) => model(console, conversation, name).await?,
            (Self::Plan, "") => plan(console, conversation),
            (Self::Plan, "off") => {
                conversation.configure(console, |options| options.plan = Some(false)).await?;
                console.note("planning is off");
            }
            (Self::Plan, task) => return conversation.send(console, task, Session::plan).await,
            (Self::Diff, _) => changes::diff(console, &conversation.session, words)?,
            (Self::Undo, _) => changes::undo(console, &conversation.session, words).await?,
            (Self::Redo, _) => changes::redo(console, &conversation.session, words).await?,
            (Self::Output, call) => output(console, conversation, call)?,
            (Self::Compact, _) => conversation.compact(console).await?,
            (Self::Cost, _) => cost(console, conversation)?,
            (Self::Continue, _) => return conversation.go_on(console).await,
            (Self::Resume, run) => earlier::resume(console, conversation, run).await?,
            (Self::New, _) => {
                let mut settings = conversation.session.settings();
                // A plan that `/plan` asked for was this conversation's alone.
                if matches!(settings.sources("plan"), [] | [Source::Program | Source::Run]) {
                    settings.options.plan = None;
                }
                conversation.replace(console, settings, None).await?;
                console.note("a new conversation");
            }
            (Self::Quit, _) => {}
        }
        Ok(None)
    }
}

fn help(console: &mut impl Console, conversation: &Conversation) {
    let row = |name: &str, what: &str| Line::new(ACTION, &format!("{name:17} ")).with(PLAIN, what);
    let commands = all(&CustomCommands::load(&conversation.session.settings())).into_iter();
    let commands = commands.map(|[name, words, what]| row(&format!("{name} {words}"), &what));
    let keys = KEYS.map(|(key, what)| row(key, what));
    console.say(commands.chain([Line::default()]).chain(keys).collect());
}

/// The name of an approval mode, and what it means.
pub(super) fn describe(mode: Mode) -> (&'static str, &'static str) {
    match mode {
        Mode::Ask => ("ask", "each change needs your consent"),
        Mode::ReadOnly => ("read-only", "nothing may be changed"),
        _ => ("auto", "only risky actions need your consent"),
    }
}

async fn approval(
    console: &mut impl Console,
    conversation: &Conversation,
    name: &str,
) -> Result<()> {
    if !name.is_empty() {
        let mode = name.parse().map_err(misuse)?;
        conversation.configure(console, |options| options.approval = Some(mode)).await?;
    }
    let (mode, what) =
        describe(conversation.session.settings().options.approval.unwrap_or_default());
    let how = if name.is_empty() { "\n/approval auto, ask or read-only changes it" } else { "" };
    console.note(&format!("the approval mode is {mode}: {what}{how}"));
    Ok(())
}

async fn model(console: &mut impl Console, conversation: &Conversation, name: &str) -> Result<()> {
    let name = match name {
        "" => model_choice::choose(console, &conversation.session.settings().options)
            .await
            .unwrap_or_default(),
        name => name.to_owned(),
    };
    if !name.is_empty() {
        conversation.configure(console, |options| options.model = Some(name)).await?;
    }
    console.note(&format!("the model is {}", conversation.session.settings().options.model_name()));
    Ok(())
}

fn plan(console: &mut impl Console, conversation: &Conversation) {
    let plan = conversation.session.state().map(|state| state.plan().to_vec());
    match plan.unwrap_or_default() {
        plan if plan.is_empty() => console.note("there is no plan; /plan TASK asks for one"),
        plan => console.say(plan.iter().map(|item| Line::new(PLAIN, &item.to_string())).collect()),
    }
}

fn cost(console: &mut impl Console, conversation: &Conversation) -> Result<()> {
    let state = conversation.session.state()?;
    let (last, total, used) = (state.spent(), state.total(), state.context_tokens());
    let window = state.model().context_window;
    let text = format!(
        "last request: {last}\nconversation: {total}\ncontext: about {used} of {window} tokens"
    );
    console.say(Line::each(PLAIN, &text));
    if total.cost_usd.is_none() {
        console.note("the model's price is unknown; give it with --price IN,OUT");
    }
    Ok(())
}

fn output(console: &mut impl Console, conversation: &Conversation, name: &str) -> Result<()> {
    let found =
        conversation.session.records()?.into_iter().rev().find_map(|record| match record.event {
            Event::Observed { call, observation, .. } => {
                (name.is_empty() || call.to_string() == name).then_some((call, observation))
            }
            _ => None,
        });
    let (call, mut observation) =
        found.context("there is no such call; its number stands before it, such as 3.1")?;
    let file = stored_file(conversation.session.store(), conversation.session.id(), Some(call));
    let mut saved = vec![];
    if observation.full_bytes.is_some()
        && let Ok(file) = std::fs::File::open(&file)
    {
        file.take(MOST_OUTPUT_BYTES).read_to_end(&mut saved)?;
        observation.text = String::from_utf8_lossy(&saved).into();
    }
    console.say(display::whole(&observation));
    if saved.len() as u64 == MOST_OUTPUT_BYTES {
        console.note(&format!("the rest is in {}", file.display()));
    }
    Ok(())
}
