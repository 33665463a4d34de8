//! The decision on each call: first the rules that forbid, then those that allow, then the mode.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use windlass_core::{Access, Call, Decision, Question, ToolKind, text};
use windlass_runtime::{Middleware, RunInfo};

use crate::command::Command;
use crate::parsed::Parsed;
use crate::pattern::Match;
use crate::risk::{self, Reach};
use crate::rule::{self, Rule};
use crate::wrappers::Wrapped;
use crate::{BadRule, paths, reading, routine, stopping};

/// How much runs without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Run ordinary work, and ask about high-risk actions.
    #[default]
    Auto,
    /// Ask before each write or command that no rule allows.
    Ask,
    /// Change nothing.
    ReadOnly,
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = |_| format!("no approval mode is named `{name}`; use auto, ask or read-only");
        serde_json::from_value(name.into()).map_err(unknown)
    }
}

type Preview = dyn Fn(&Call) -> Option<String> + Send + Sync;

/// The middleware that applies an approval [`Mode`] and the user's rules.
#[must_use]
pub struct Approvals {
    mode: Mode,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
    stop: Vec<Rule>,
    workspace: PathBuf,
    confined: bool,
    ask_each_command: bool,
    network: bool,
    runs_reading: bool,
    preview: Box<Preview>,
}

impl Approvals {
    /// No rules, the current directory as the workspace, and commands taken to be unconfined.
    pub fn new(mode: Mode) -> Self {
        let (allow, deny, stop, confined, ask_each_command, network) = Default::default();
        let (workspace, preview) = (real_dir(Path::new(".")), Box::new(|_: &Call| None));
        let runs_reading = false;
        Self {
            mode,
            allow,
            deny,
            stop,
            workspace,
            confined,
            ask_each_command,
            network,
            runs_reading,
            preview,
        }
    }

    /// Runs what `rule` covers without asking, except in `read-only` mode or outside the sandbox.
    pub fn allow(mut self, rule: &str) -> Result<Self, BadRule> {
        Rule::add(&mut self.allow, rule)?;
        Ok(self)
    }

    /// Refuses what `rule` catches. The model is told, and the run goes on.
    pub fn deny(mut self, rule: &str) -> Result<Self, BadRule> {
        Rule::add(&mut self.deny, rule)?;
        Ok(self)
    }

    /// Ends the run as `denied` when the model asks for what `rule` catches.
    pub fn stop(mut self, rule: &str) -> Result<Self, BadRule> {
        Rule::add(&mut self.stop, rule)?;
        Ok(self)
    }

    /// Sets the directory that paths in rules and calls start from.
    pub fn workspace(self, dir: impl AsRef<Path>) -> Self {
        Self { workspace: real_dir(dir.as_ref()), ..self }
    }

    /// Says that commands run in a sandbox. In `read-only` mode, it must keep them from writing.
    pub fn confined(self, confined: bool) -> Self {
        Self { confined, ..self }
    }

    /// Asks before each command in `auto` mode too, for when the sandbox is wanted but missing.
    pub fn ask_each_command(self, ask_each_command: bool) -> Self {
        Self { ask_each_command, ..self }
    }

    /// Says that confined commands can reach the network.
    pub fn network(self, network: bool) -> Self {
        Self { network, ..self }
    }

    /// In `ask` mode, runs a command that only reads in the workspace, such as `git log`, unasked
    /// and with the argument `read_only`. The shell must offer that, and enforce it.
    pub fn run_reading(self, runs_reading: bool) -> Self {
        Self { runs_reading, ..self }
    }

    /// Sets what gives the diff of a call that writes a file. Without one, its arguments are shown.
    pub fn preview(
        self,
        preview: impl Fn(&Call) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { preview: Box::new(preview), ..self }
    }

    /// The rules that are about none of these tools, and so may be misspelt.
    pub fn idle_rules(&self, tools: &[impl AsRef<str>]) -> Vec<&str> {
        let rules = self.allow.iter().chain(&self.deny).chain(&self.stop);
        let idle = rules.filter(|rule| !tools.iter().any(|tool| rule.is_about(tool.as_ref())));
        idle.map(|rule| rule.text.as_str()).collect()
    }

    /// Whether a deny or stop rule is about reading, listing or searching files.
    pub fn guards_reading(&self) -> bool {
        self.deny.iter().chain(&self.stop).any(Rule::is_about_reading)
    }

    fn decide(&self, call: &Call) -> Decision {
        let call = &*rule::as_named(call);
        if rule::has_overlong_path(call) {
            let most = paths::MOST_BYTES;
            return Decision::Deny(format!("`path` is over {most} bytes. Give a shorter one"));
        }
        let dir = paths::real(&self.workspace.join(paths::at_home(workdir_of(call))));
        match script_of(call).map(|text| Parsed::new(&as_typed(text, call), &dir)).transpose() {
            Ok(parsed) => self.judge(call, parsed.as_ref()),
            Err(too_large) => Decision::Deny(too_large),
        }
    }

    fn judge(&self, call: &Call, parsed: Option<&Parsed>) -> Decision {
        let (stop, deny) =
            (self.catch(&self.stop, call, parsed), self.catch(&self.deny, call, parsed));
        if let Some((Match::Yes, rule)) = stop {
            return Decision::Stop(format!("the rule `{rule}` ends the run at this call"));
        }
        if let Some((Match::Yes, rule)) = deny {
            return Decision::Deny(format!(
                "the user's rule `{rule}` forbids this. Do not work round it: go on without it, or say \
                 what you need"
            ));
        }
        let asks_for = |right: &str| call.kind == ToolKind::Command && call.args[right] == true;
        let (leaves, keeps) = (asks_for("outside_sandbox"), asks_for("keep"));
        if self.mode == Mode::ReadOnly
            && let Some(why) = self.would_write(call, parsed, leaves || keeps)
        {
            return Decision::Deny(format!("this run is read-only, and {why}"));
        }
        // What is typed into a job may be no shell text at all, so only a sure fit counts.
        let doubt = stop.or(deny).filter(|_| call.kind != ToolKind::Job);
        let doubt = doubt.map(|(_, rule)| format!("can't be checked against the rule `{rule}`"));
        // With no sandbox, whoever allows every command has allowed them to stay too.
        let is_free = !self.confined && self.allow.iter().any(Rule::is_every_command);
        if let Some(parsed) = parsed.filter(|_| (leaves || keeps) && !is_free) {
            let (right, does) = match (leaves, keeps) {
                (true, true) => {
                    ("keep outside the sandbox", "run outside the sandbox, and outlive the run")
                }
                (true, false) => ("outside the sandbox", "run outside the sandbox"),
                (false, _) => ("keep", "outlive the run, with the host's network"),
            };
            let also = doubt.or_else(|| self.risk(parsed, self.confined && !leaves));
            let also = also.map(|why| format!(", and {why}")).unwrap_or_default();
            let question = self.question(call, format!("this command would {does}{also}"));
            let rule = format!("{right}: {}", in_workdir(call).unwrap_or_default());
            return Decision::Ask(if question.rule.is_some() {
                question.rule(rule)
            } else {
                question
            });
        }
        if let Some(why) = doubt {
            return Decision::Ask(self.question(call, format!("this command {why}")));
        }
        let Some(reason) = self.reason_to_ask(call, parsed) else { return Decision::Allow };
        let question = self.question(call, reason);
        let is_routine = |(_, parsed): &(&str, &Parsed)| {
            call.kind == ToolKind::Command && self.risk(parsed, self.confined).is_none()
        };
        let Some((text, Parsed { script, .. })) = script_of(call).zip(parsed).filter(is_routine)
        else {
            return Decision::Ask(question);
        };
        if self.may_read_unasked(call) && routine::only_looks(text, script, &self.workspace) {
            let mut args = call.args.clone();
            args["read_only"] = true.into();
            return Decision::Change(args);
        }
        let prefix = routine::prefix(text, script, &self.workspace);
        let rule = prefix.map(|prefix| format!("{}({prefix} *)", call.name));
        Decision::Ask(rule.into_iter().fold(question, Question::rule))
    }

    /// Whoever forbids reading some files has counted on being asked about `cat`.
    fn may_read_unasked(&self, call: &Call) -> bool {
        let starts_job = ["background", "tty"].iter().any(|flag| call.args[flag] == true);
        self.runs_reading && self.confined && !starts_job && !self.guards_reading()
    }

    /// The rule that fits the call best, if any may.
    fn catch<'a>(
        &self,
        rules: &'a [Rule],
        call: &Call,
        parsed: Option<&Parsed>,
    ) -> Option<(Match, &'a str)> {
        let fit = |rule: &Rule| match rule.command().zip(parsed) {
            Some((pattern, parsed)) => {
                let commands = parsed.commands();
                let least = if parsed.script.is_understood { Match::No } else { Match::Maybe };
                commands.map(|command| pattern.catches(command)).fold(least, Match::max)
            }
            None if rule.catches(call, &self.workspace) => Match::Yes,
            None => Match::No,
        };
        let fits = rules.iter().rev().map(|rule| (fit(rule), rule.text.as_str()));
        fits.filter(|(fit, _)| *fit > Match::No).max_by_key(|(fit, _)| *fit)
    }

    fn would_write(&self, call: &Call, parsed: Option<&Parsed>, leaves: bool) -> Option<String> {
        match parsed {
            Some(_) if leaves => Some("no command leaves the sandbox or outlives the run".into()),
            // The sandbox protects this machine, but not what the network reaches.
            Some(parsed) if self.confined => {
                let mut commands = parsed.commands();
                let risk = commands.find_map(|command| self.risk_of(command, true));
                risk.filter(|_| self.network).map(|risk| format!("this command {risk}"))
            }
            Some(parsed) => (!reading::only_reads(&parsed.script)).then(|| {
                let programs = reading::programs();
                format!("with no sandbox only these run, without options or redirections that write: {programs}")
            }),
            None if call.access != Access::Write || call.kind == ToolKind::Job => None,
            None if call.kind == ToolKind::Check && self.confined => None,
            None => Some(format!("`{}` may change something. Report what you would do", call.name)),
        }
    }

    fn reason_to_ask(&self, call: &Call, parsed: Option<&Parsed>) -> Option<String> {
        if self.mode == Mode::ReadOnly
            || call.access != Access::Write
            || (call.kind == ToolKind::Job && parsed.is_none())
            || Rule::cover(&self.allow, call, &self.workspace)
        {
            return None;
        }
        if let Some(risk) = parsed.and_then(|parsed| self.risk(parsed, self.confined)) {
            return Some(format!("this command {risk}"));
        }
        let is_command = parsed.is_some() || call.kind == ToolKind::Check;
        let is_allowed = |parsed: &Parsed| {
            parsed.script.is_plain
                && self.is_inside(workdir_of(call))
                && parsed.parts().all(|(outer, inner)| self.allows(outer, inner))
        };
        match self.mode {
            _ if parsed.is_some_and(is_allowed) => None,
            _ if is_command && self.ask_each_command => {
                Some("there is no sandbox to confine this command".into())
            }
            Mode::Ask if is_command => Some("no rule allows this command".into()),
            Mode::Ask => Some(format!("no rule allows this call of {}", call.name)),
            _ if call.kind == ToolKind::External => {
                Some(format!("{} is not marked as read-only", call.name))
            }
            _ => None,
        }
    }

    /// `bash(find *)` does not allow what `find` would run, but `bash(sudo make *)` allows `make`.
    fn allows(&self, outer: &Command, inner: &Wrapped) -> bool {
        let patterns = || self.allow.iter().filter_map(Rule::command);
        patterns().filter(|pattern| pattern.covers(outer)).any(|pattern| {
            let is_allowed =
                |command| pattern.names(command) || patterns().any(|p| p.covers(command));
            pattern.is_exact() || (!inner.does_more && inner.commands.iter().all(is_allowed))
        })
    }

    /// The first high risk in a part that no rule allows.
    fn risk(&self, parsed: &Parsed, confined: bool) -> Option<String> {
        let parts = parsed.parts().filter(|(outer, inner)| !self.allows(outer, inner));
        let mut commands = parts.flat_map(|(outer, inner)| {
            let unallowed =
                inner.commands.iter().filter(|command| !self.allows(command, &Wrapped::default()));
            unallowed.chain([outer])
        });
        commands.find_map(|command| {
            // The sandbox keeps signals from the host's processes.
            let stops = || stopping::of(command, parsed.knows_its_children).filter(|_| !confined);
            self.risk_of(command, confined).map(Into::into).or_else(stops)
        })
    }

    fn risk_of(&self, command: &Command, confined: bool) -> Option<&'static str> {
        let workspace = self.workspace.as_path();
        risk::of(command, &Reach { workspace, confined, online: self.network || !confined })
    }

    /// "Always" covers this very command (or its prefix, if routine), every file of the workspace, or else the whole tool.
    fn question(&self, call: &Call, reason: String) -> Question {
        let (detail, rule) = match in_workdir(call) {
            Some(command) => (command.clone(), format!("{}({command})", call.name)),
            None => {
                let whole = || format!("{} {:#}", call.name, call.args);
                let paths = call.edited_paths();
                let rule = match &paths[..] {
                    [] => call.name.clone(),
                    _ if paths.iter().all(|path| self.is_inside(path)) => "write_file(**)".into(),
                    _ => format!("write_file({})", paths.join(", ")),
                };
                ((self.preview)(call).filter(|diff| !diff.is_empty()).unwrap_or_else(whole), rule)
            }
        };
        let question = Question::new(reason, text::revealed(&detail));
        // A script seldom comes again word for word, and as a rule it would fill the prompt twice.
        if rule.contains('\n') { question } else { question.rule(rule) }
    }

    fn is_inside(&self, path: &str) -> bool {
        !path.starts_with('~')
            && paths::real(&self.workspace.join(path)).starts_with(&self.workspace)
    }
}

/// The text that a shell will read, or may: a job can be a shell.
fn script_of(call: &Call) -> Option<&str> {
    match call.kind {
        ToolKind::Command => call.args["command"].as_str(),
        ToolKind::Job => call.args["input"].as_str().filter(|input| !input.is_empty()),
        _ => None,
    }
}

/// A terminal takes a carriage return for Enter.
fn as_typed(text: &str, call: &Call) -> String {
    if call.kind == ToolKind::Job { text.replace('\r', "\n") } else { text.into() }
}

fn workdir_of(call: &Call) -> &str {
    call.args["workdir"].as_str().filter(|_| call.kind == ToolKind::Command).unwrap_or_default()
}

/// A command, with the directory that it would run in.
fn in_workdir(call: &Call) -> Option<String> {
    let command = script_of(call).filter(|_| call.kind == ToolKind::Command)?;
    Some(match workdir_of(call) {
        "" => command.into(),
        dir => format!("cd {dir} && {command}"),
    })
}

fn real_dir(dir: &Path) -> PathBuf {
    paths::real(&std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned()))
}

#[async_trait]
impl Middleware for Approvals {
    fn name(&self) -> &str {
        "approvals"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        self.decide(call)
    }
}
