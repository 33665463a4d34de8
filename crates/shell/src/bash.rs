//! The `bash` tool: its arguments, the way out of the sandbox, and what the model is told.

use std::io;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_core::{Access, Answer, ErrorCode, Observation, Question, ToolSpec};
use windlass_runtime::{CallContext, RunInfo, Secrets, Tool, ToolError, async_trait};

use crate::capture::{Capture, Log};
use crate::job::{End, Job};
use crate::keepers::Keepers;
use crate::options::Place;
use crate::sandbox::Blocked;

const DEFAULT_TIMEOUT_S: f64 = 120.0;
const MAX_TIMEOUT_S: f64 = 86_400.0;
/// How long a background command is watched, so that one which fails at once is reported so.
const FIRST_MOMENTS: Duration = Duration::from_millis(500);
const LEFT_RUNNING: &str = "[It left a process running, which ends with the run. What that prints \
                            from now on is discarded; `background: true` would keep it.]";

pub(crate) struct Bash(pub(crate) Keepers);

#[derive(Deserialize)]
pub(crate) struct Args {
    pub(crate) command: String,
    pub(crate) timeout_s: Option<f64>,
    #[serde(default)]
    pub(crate) background: bool,
    #[serde(default)]
    pub(crate) outside_sandbox: bool,
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let mut properties = json!({
            "command": {"type": "string"},
            "timeout_s": {"type": "number", "description": format!("Default {DEFAULT_TIMEOUT_S}")},
            "background": {"type": "boolean", "description": "For servers: return a pid and a log path at once"},
        });
        if self.0.usual_place() == Place::Sandbox && !self.0.options.read_only {
            let description = "Ask the user to lift the sandbox, which blocks writes elsewhere and \
                               hides the host's processes and ports";
            properties["outside_sandbox"] = json!({"type": "boolean", "description": description});
        }
        let schema = json!({"type": "object", "properties": properties, "required": ["command"]});
        ToolSpec::new("bash", include_str!("prompts/bash.txt").trim(), schema, Access::Write)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let invalid = |why: &str| ToolError::new(ErrorCode::InvalidArguments, why);
        let args: Args = serde_json::from_value(args).map_err(|why| invalid(&why.to_string()))?;
        if args.command.trim().is_empty() {
            return Err(invalid("`command` is empty; give the command to run"));
        }
        if args.timeout_s.is_some_and(|seconds| seconds <= 0.0) {
            return Err(invalid("`timeout_s` must be above 0; leave it out for the default"));
        }
        execute(&self.0, &args, &context).await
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
    let ask = async |reason: String, rule: String| {
        let question = Question::new(reason, &args.command).rule(rule);
        tokio::select! { answer = context.ask(question) => answer, () = context.cancelled() => None }
    };
    // "Always" covers this very command: what a program does outside depends on its arguments.
    let rule = format!("outside the sandbox: {}", args.command);
    let may_leave = !keepers.options.read_only;
    let mut place = keepers.usual_place();
    if args.outside_sandbox && place == Place::Sandbox {
        let denied = |why: &str| Err(ToolError::new(ErrorCode::Denied, why));
        if !may_leave {
            return denied("no command leaves the sandbox in read-only mode");
        }
        if !context.is_approved() {
            match ask("this command would run outside the sandbox".into(), rule.clone()).await {
                Some(Answer::No(why)) => return denied(format!("the user said no. {why}").trim()),
                Some(_) => {}
                None => return denied("nobody is there to let this command out of the sandbox"),
            }
        }
        place = Place::Host;
    }
    let (mut observation, blocked) = attempt(keepers, args, place, context).await?;
    if let Some(Blocked { what, .. }) = blocked.filter(|_| may_leave) {
        let reason = format!(
            "the sandbox seems to have blocked {what}. Run the command again outside it? \
             It may have partly run"
        );
        match ask(reason, rule).await {
            Some(Answer::No(why)) => {
                observation.text += format!("\nThe user kept it in the sandbox. {why}").trim_end();
            }
            Some(_) => {
                observation = attempt(keepers, args, Place::Host, context).await?.0;
                observation.text += "\n[The sandbox blocked a first try; this one ran outside.]";
            }
            None => {}
        }
    }
    Ok(observation)
}

pub(crate) fn not_started(error: io::Error) -> ToolError {
    ToolError::new(ErrorCode::ToolFailed, format!("the command was not started: {error}"))
}

async fn attempt(
    keepers: &Keepers,
    args: &Args,
    place: Place,
    context: &CallContext,
) -> Result<(Observation, Option<Blocked>), ToolError> {
    let known = context.secrets().values().iter().chain(keepers.options.secrets.values());
    let secrets = Secrets::new(known);
    let keeper = keepers.of(context.run(), place, &secrets).await.map_err(not_started)?;
    let mut job = keeper.run(&args.command).await.map_err(not_started)?;
    let mut capture = Capture::new(secrets.clone(), Some(context));
    let seconds = args.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S).min(MAX_TIMEOUT_S);

    let end = if args.background {
        // Later commands run in the usual place, so that is where the log must be.
        let reader = keepers.of(context.run(), keepers.usual_place(), &secrets).await?;
        let tmp = &reader.layout.tmp;
        let name = format!("background-{}.log", reader.next_id());
        let mut log = Log::new(std::fs::File::create_new(tmp.outside.join(&name))?, secrets);
        let mut sink = |chunk: &[u8]| {
            capture.push(chunk);
            log.push(chunk);
        };
        let early = tokio::time::timeout(FIRST_MOMENTS, job.follow(&mut sink)).await.ok();
        if early.is_some() {
            job.settle(&mut sink).await;
        }
        match early {
            Some(end) if end != End::Exited(0) || !job.has_writers() => end,
            _ => {
                let outside =
                    if place == keepers.usual_place() { "" } else { " outside the sandbox" };
                let started = format!(
                    "Running in the background until the run ends. Stop it with `kill -- -{pid}`\
                     {outside}.\npid: {pid}\nlog: {}\nSo far:",
                    tmp.inside.join(name).display(),
                    pid = job.pid,
                );
                tokio::spawn(keep_log(job, log));
                capture.finish();
                return Ok((capture.report(Observation::new(started), ""), None));
            }
        }
    } else {
        let limit = Duration::from_secs_f64(seconds);
        job.finish(limit, context.cancelled(), &mut |chunk| capture.push(chunk)).await
    };

    let output = capture.finish();
    let sandbox = keeper.sandbox.as_deref();
    let failed = end != End::Exited(0);
    let blocked = sandbox.and_then(|sandbox| sandbox.diagnose(&args.command, output, failed));
    let mut notes = Vec::from_iter(sandbox.and_then(|sandbox| sandbox.sweep()));
    notes.extend(blocked.as_ref().map(Blocked::note));
    if job.release() && matches!(end, End::Exited(_)) {
        notes.push(LEFT_RUNNING.into());
    }
    let observation = capture.report(headline(end, seconds), &notes.join("\n"));
    Ok((
        observation,
        blocked.filter(|blocked| blocked.is_evident && matches!(end, End::Exited(1..))),
    ))
}

async fn keep_log(mut job: Job, mut log: Log) {
    let end = job.follow(&mut |chunk| log.push(chunk)).await;
    job.drain(&mut |chunk| log.push(chunk)).await;
    if let End::Exited(code) = end {
        log.finish(&format!("[Ended with exit code {code}.]"));
    }
}

pub(crate) fn headline(end: End, seconds: f64) -> Observation {
    match end {
        End::Exited(0) => Observation::new("exit code 0"),
        End::Exited(code) => {
            Observation::error(ErrorCode::CommandFailed, format!("exit code {code}"))
        }
        End::TimedOut => Observation::error(
            ErrorCode::Timeout,
            format!(
                "the command was killed after {seconds} s. If it needs longer, raise `timeout_s`; \
                 if it never ends, use `background`. It had printed:"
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
    }
}
