//! The `bash` tool: its arguments, the way out of the sandbox, and what the model is told.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_core::{Access, Answer, ErrorCode, Observation, Question, ToolKind, ToolSpec};
use windlass_runtime::{CallContext, RunInfo, Store, Tool, ToolError, async_trait};

use crate::calls::{self, DEFAULT_TIMEOUT_S, LEFT_RUNNING, invalid, not_started};
use crate::capture::Capture;
use crate::execution::End;
use crate::incidents::Weight;
use crate::invocation::Invocation;
use crate::job_tool;
use crate::jobs::JobStart;
use crate::keepers::Keepers;
use crate::monitor::Report;
use crate::options::Place;
use crate::sandbox::Blocked;

const RAN_READ_ONLY: &str =
    "[This ran in a read-only sandbox, with no network and a /tmp of its own.]";

/// The flag says whether it offers `read_only`.
pub(crate) struct Bash(pub(crate) Keepers, pub(crate) bool);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Args {
    pub(crate) command: String,
    pub(crate) timeout_s: Option<f64>,
    pub(crate) workdir: String,
    pub(crate) background: bool,
    pub(crate) tty: bool,
    pub(crate) keep: bool,
    pub(crate) outside_sandbox: bool,
    pub(crate) read_only: bool,
}

impl Args {
    /// "Always" covers this very command: what a program does depends on its arguments. The
    /// approvals name their rules alike, so that nobody is asked twice.
    fn question(&self, reason: impl Into<String>, leaves: bool) -> Question {
        let right = match (self.keep, leaves) {
            (true, true) => "keep outside the sandbox",
            (true, false) => "keep",
            (false, _) => "outside the sandbox",
        };
        let detail = match self.workdir.as_str() {
            "" => self.command.clone(),
            dir => format!("cd {dir} && {}", self.command),
        };
        Question::new(reason, windlass_core::text::revealed(&detail))
            .rule(format!("{right}: {detail}"))
    }

    fn directory(&self, workspace: &Path) -> Result<Option<PathBuf>, ToolError> {
        let in_home = Path::new(&self.workdir).strip_prefix("~").ok().zip(std::env::home_dir());
        let path =
            in_home.map_or_else(|| workspace.join(&self.workdir), |(at, home)| home.join(at));
        // Elsewhere, as in the sandbox's /tmp, only the command can tell.
        if !self.workdir.is_empty() && path.starts_with(workspace) && !path.is_dir() {
            let why = format!("`workdir`: {} is not a directory, so nothing was run", self.workdir);
            return Err(ToolError::new(ErrorCode::FileNotFound, why));
        }
        Ok(Some(path).filter(|_| !self.workdir.is_empty()))
    }
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let flag = |description: &str| json!({"type": "boolean", "description": description});
        let mut properties = json!({
            "command": {"type": "string"},
            "workdir": {"type": "string"},
            "timeout_s": {"type": "number", "description": format!("Default {DEFAULT_TIMEOUT_S}")},
            "background": flag("Start as a job"),
            "tty": flag("A job with a terminal, for prompts and REPLs"),
        });
        if !self.0.options.read_only {
            properties["keep"] = flag("A job that outlives the run, where the user can reach it");
            if self.0.usual_place() == Place::Sandbox {
                properties["outside_sandbox"] =
                    flag("Ask the user to run it on the host, as to see or stop a process there");
            }
        }
        let is_confined = self.0.usual_place() == Place::Sandbox;
        if is_confined && self.1 {
            properties["read_only"] = flag("Run it where nothing can be written");
        }
        let schema = json!({"type": "object", "properties": properties, "required": ["command"]});
        let description = include_str!("prompts/bash.txt").trim();
        let mut spec = ToolSpec::new("bash", description, schema, Access::Write);
        spec.has_read_only_mode = is_confined;
        spec.kind(ToolKind::Command)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let args: Args = serde_json::from_value(args).map_err(invalid)?;
        if args.command.trim().is_empty() {
            return Err(invalid("`command` is empty; give the command to run"));
        }
        if args.timeout_s.is_some_and(|seconds| seconds <= 0.0) {
            return Err(invalid("`timeout_s` must be above 0; leave it out for the default"));
        }
        if args.keep && args.tty {
            return Err(invalid(
                "a terminal ends with Windlass, so choose one of `keep` and `tty`",
            ));
        }
        execute(&self.0, &args, &context).await
    }

    fn news(&self, run: &RunInfo) -> Vec<String> {
        [self.0.jobs(run).news(run), self.0.incidents(run)].concat()
    }

    fn running(&self, run: &RunInfo) -> Vec<String> {
        match run.depth {
            0 => [self.0.jobs(run).running(), self.0.leftovers(run)].concat(),
            _ => vec![],
        }
    }

    async fn close(&self, run: &RunInfo) {
        self.0.close(run).await;
    }
}

/// Runs a command where it belongs, and again outside the sandbox if a person wants that.
pub(crate) async fn execute(
    keepers: &Keepers,
    args: &Args,
    context: &CallContext,
) -> Result<Observation, ToolError> {
    let workdir = args.directory(&keepers.options.workspace)?;
    let invocation = Invocation { workdir: workdir.as_deref(), ..Invocation::of(&args.command) };
    let place = choose_place(keepers, args, context).await?;
    if args.background || args.tty || args.keep {
        return start_job(keepers, args, invocation, place, context).await;
    }
    let limit = calls::duration(args.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S));
    let (mut observation, blocked) = attempt(keepers, invocation, limit, place, context).await?;
    let may_leave = place != Place::ReadOnly && !keepers.options.read_only;
    if let Some(Blocked { what, .. }) = blocked.filter(|_| may_leave) {
        let reason = format!(
            "the sandbox seems to have blocked {what}. Run the command again outside it? \
             It may have partly run"
        );
        match calls::ask(args.question(reason, true), context).await {
            Some(Answer::No(why)) => {
                observation.text += format!("\nThe user kept it in the sandbox. {why}").trim_end();
            }
            Some(_) => {
                observation = attempt(keepers, invocation, limit, Place::Host, context).await?.0;
                observation.text += "\n[The sandbox blocked a first try; this one ran outside.]";
            }
            None => {}
        }
    }
    observation.facts.skill = skill_printed(&args.command).filter(|_| observation.error.is_none());
    Ok(observation)
}

/// The skill that a command prints, as models often do in place of `read_file`.
fn skill_printed(command: &str) -> Option<String> {
    command.split([';', '&', '|', '\n']).find_map(|part| {
        let mut words = part.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        words.next().filter(|program| ["cat", "head", "sed"].contains(program))?;
        let mut read = words.take_while(|word| !word.starts_with('>') && !word.starts_with("-i"));
        read.find(|word| std::path::Path::new(word).ends_with("SKILL.md")).map(String::from)
    })
}

/// Where the command may run. What opens the sandbox needs consent, also without any middleware.
async fn choose_place(
    keepers: &Keepers,
    args: &Args,
    context: &CallContext,
) -> Result<Place, ToolError> {
    let usual = keepers.usual_place();
    if args.read_only || context.reads_only() {
        let refusal = if usual == Place::Host {
            "and there is no sandbox here to keep it from writing"
        } else if args.background || args.tty || args.keep || args.outside_sandbox {
            "so it can start no job, and can't leave the sandbox"
        } else {
            return Ok(Place::ReadOnly);
        };
        let why = format!("this command must only read, {refusal}");
        return Err(ToolError::new(ErrorCode::Denied, why));
    }
    if usual == Place::Host || !(args.outside_sandbox || args.keep) {
        return Ok(usual);
    }
    if keepers.options.read_only {
        let why = "in read-only mode, no command leaves the sandbox or outlives the run";
        return Err(ToolError::new(ErrorCode::Denied, why));
    }
    if !context.is_approved() {
        let reason = match (args.keep, args.outside_sandbox) {
            (true, true) => "this command would run outside the sandbox, and outlive the run",
            (true, false) => "this command would outlive the run, with the host's network",
            (false, _) => "this command would run outside the sandbox",
        };
        calls::require(args.question(reason, args.outside_sandbox), context).await?;
    }
    Ok(if args.outside_sandbox { Place::Host } else { Place::Sandbox })
}

async fn start_job(
    keepers: &Keepers,
    args: &Args,
    invocation: Invocation<'_>,
    place: Place,
    context: &CallContext,
) -> Result<Observation, ToolError> {
    let (run, secrets) = (context.run(), &calls::secrets(keepers, context));
    let (jobs, start) = (keepers.jobs(run), JobStart { invocation, run, place, secrets });
    let (job, monitoring) = if args.keep {
        (jobs.keep(start, &keepers.options).await, None)
    } else {
        let keeper = keepers.of(run, place, secrets).await.map_err(not_started)?;
        let monitoring = keeper.monitor.begin();
        (jobs.start(start, &keeper, args.tty).await, Some(monitoring))
    };
    let job = job.map_err(not_started)?;
    Ok(job_tool::report_start(keepers, &job, monitoring, context).await)
}

async fn attempt(
    keepers: &Keepers,
    invocation: Invocation<'_>,
    limit: Duration,
    place: Place,
    context: &CallContext,
) -> Result<(Observation, Option<Blocked>), ToolError> {
    let secrets = calls::secrets(keepers, context);
    let keeper = keepers.of(context.run(), place, &secrets).await.map_err(not_started)?;
    let monitoring = keeper.monitor.begin();
    let mark = format!(".windlass-{}", Store::new_id());
    // The watch would take the place of the user's own start-up file.
    let pipe_mark =
        std::env::var_os("BASH_ENV").is_none().then(|| keeper.layout.tmp.inside.join(&mark));
    let invocation = Invocation { pipe_mark: pipe_mark.as_deref(), ..invocation };
    let mut execution = keeper.run(invocation).await.map_err(not_started)?;
    let mut capture = Capture::new(secrets.clone(), Some(context));
    let sink = &mut |chunk: &[u8]| capture.push(chunk);
    let end = monitoring.asking(context, execution.finish(limit, context.cancelled(), sink)).await;

    let output = capture.finish();
    let Report { mut notes, weight, blocked } =
        monitoring.report(invocation.command, output, end != End::Exited(0));
    if place == Place::ReadOnly && (blocked.is_some() || end != End::Exited(0)) {
        // No flag opens this sandbox, so the usual advice would mislead.
        notes.retain(|note| blocked.as_ref().is_none_or(|blocked| *note != blocked.note()));
        notes.push(RAN_READ_ONLY.into());
    }
    if execution.release() && matches!(end, End::Exited(_)) {
        notes.push(LEFT_RUNNING.into());
        keepers.note_leftovers(context.run(), &secrets);
    }
    let mut observation = capture.report(headline(end, limit, weight), &notes);
    observation.facts.pipe_failed =
        std::fs::remove_file(keeper.layout.tmp.outside.join(mark)).is_ok() && end == End::Exited(0);
    Ok((
        observation,
        blocked.filter(|blocked| blocked.is_evident && matches!(end, End::Exited(1..))),
    ))
}

fn headline(end: End, limit: Duration, weight: Option<Weight>) -> Observation {
    let mut observation = match end {
        End::Exited(0) if weight == Some(Weight::Overruled) => Observation::error(
            ErrorCode::Denied,
            "exit code 0, but something was killed or taken back meanwhile",
        ),
        End::Exited(0) => Observation::new("exit code 0"),
        End::Exited(code) => {
            Observation::error(ErrorCode::CommandFailed, format!("exit code {code}"))
        }
        End::TimedOut => Observation::error(
            ErrorCode::Timeout,
            format!(
                "the command and all that it started were killed after {} s. If it needs longer, \
                 raise `timeout_s`; if it never ends, use `background`. It had printed:",
                limit.as_secs_f64()
            ),
        ),
        End::Cancelled => Observation::error(
            ErrorCode::Interrupted,
            "the command was cut short, and may have partly run. It had printed:",
        ),
        End::Lost => Observation::error(
            ErrorCode::ToolFailed,
            "the command's parent shell was killed, so its exit code is unknown. It had printed:",
        ),
    };
    if let End::Exited(code) = end {
        observation.facts.exit_code = Some(code.cast_signed());
    }
    observation
}
