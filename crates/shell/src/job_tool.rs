//! The `job` tool: typing into a job, waiting for it, stopping it, and what the model is told.

use std::time::Duration;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use windlass_core::{Access, ErrorCode, Observation, Question, ToolKind, ToolSpec};
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

use crate::calls::{self, DEFAULT_TIMEOUT_S, invalid};
use crate::capture::Capture;
use crate::jobs::{Ending, Job, LogTail};
use crate::keepers::Keepers;
use crate::monitor::Monitoring;
use crate::options::Place;

const POLL: Duration = Duration::from_millis(25);
/// A program has answered once it has printed nothing for this long.
const QUIET: Duration = Duration::from_millis(500);
/// The longest wait for a job to start, or to answer its input, that the model has not asked for.
const SETTLING: Duration = Duration::from_secs(3);

pub(crate) struct JobTool(pub(crate) Keepers);

#[derive(Deserialize)]
struct Args {
    id: u32,
    input: Option<String>,
    wait_s: Option<f64>,
    until: Option<String>,
    #[serde(default)]
    stop: bool,
}

#[async_trait]
impl Tool for JobTool {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "id": {"type": "integer"},
            "input": {"type": "string", "description": "Keys; \\n is Enter"},
            "wait_s": {"type": "number", "description": "Longest wait for its exit or `until`"},
            "until": {"type": "string", "description": "Regex to wait for"},
            "stop": {"type": "boolean"},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
        ToolSpec::new("job", include_str!("prompts/job.txt").trim(), schema, Access::Write)
            .kind(ToolKind::Job)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let args: Args = serde_json::from_value(args).map_err(invalid)?;
        if args.wait_s.is_some_and(|seconds| seconds < 0.0) {
            return Err(invalid("`wait_s` can't be below 0"));
        }
        let job = self.find(args.id, &context)?;
        let place = if job.is_sandboxed() { Place::Sandbox } else { Place::Host };
        let keeper = self.0.running(context.run(), place).await.filter(|_| !job.is_kept());
        let monitoring = keeper.map(|keeper| keeper.monitor.begin().with_unclaimed());
        let input = args.input.filter(|input| !input.is_empty());
        let until = args.until.filter(|until| !until.is_empty()).map(Until::new);
        let (mut watch, screen, mut notes) = (job.watch(), job.screen(), vec![]);
        if let Some(input) = &input {
            self.get_consent(&job, input, &context).await?;
            watch = job.watch_from_now();
            job.type_in(input).await.map_err(|why| {
                ToolError::new(ErrorCode::ToolFailed, format!("job {}: {why}", args.id))
            })?;
            if !input.contains(char::is_control) {
                notes.push("[The input had no newline, so Enter was not pressed.]".into());
            }
        }
        let limit = calls::duration(args.wait_s.unwrap_or(DEFAULT_TIMEOUT_S));
        if let Some(until) = until {
            // A program that draws its screen may never print the text in one piece.
            let was_shown = screen.is_none_or(|screen| until.is_in(&screen));
            let is_met = || {
                watch.poll().is_some_and(|text| until.is_in(text))
                    || (!was_shown && job.screen().is_some_and(|screen| until.is_in(&screen)))
            };
            if !wait(&job, &monitoring, limit, &context, is_met).await {
                notes.push(format!("[`{}` did not appear in the new output.]", until.text));
            }
        } else if args.wait_s.is_some() {
            wait(&job, &monitoring, limit, &context, || false).await;
        } else if input.is_some() {
            wait(&job, &monitoring, SETTLING, &context, has_gone_quiet(watch)).await;
        }
        if args.stop && !context.is_cancelled() {
            job.stop().await;
        }
        Ok(report(&self.0, &job, monitoring, false, notes, &context).await)
    }
}

impl JobTool {
    fn find(&self, id: u32, context: &CallContext) -> Result<std::sync::Arc<Job>, ToolError> {
        let jobs = self.0.jobs(context.run());
        jobs.get(id).ok_or_else(|| {
            let all = jobs.all();
            let latest = all.iter().rev().take(10).rev();
            let known: String =
                latest.map(|job| format!("\n{} {}", job.name(), job.state())).collect();
            let none = if known.is_empty() { " This run has started none." } else { "" };
            invalid(format!("there is no job {id}.{none}{known}"))
        })
    }

    /// Consent to a command outside the sandbox does not cover what is typed into it later.
    async fn get_consent(
        &self,
        job: &Job,
        input: &str,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        if job.is_sandboxed()
            || job.is_kept()
            || job.ending().is_some()
            || self.0.usual_place() == Place::Host
        {
            return Ok(());
        }
        let reason = format!("this would be typed into {}, outside the sandbox", job.name());
        let question = Question::new(reason, windlass_core::text::revealed(input));
        calls::require(question.rule(format!("input to job {}", job.number())), context).await
    }
}

/// A regular expression, which also counts as it is written: `(Pdb)` and `[y/N` are meant so.
struct Until {
    text: String,
    regex: Option<Regex>,
}

impl Until {
    fn new(text: String) -> Self {
        Self { regex: RegexBuilder::new(&text).multi_line(true).build().ok(), text }
    }

    fn is_in(&self, text: &str) -> bool {
        text.contains(&self.text) || self.regex.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

/// Waits until `is_met`, and says whether it was. The job's end, `limit` or an interrupt cut it short.
async fn wait(
    job: &Job,
    monitoring: &Option<Monitoring>,
    limit: Duration,
    context: &CallContext,
    mut is_met: impl FnMut() -> bool,
) -> bool {
    let start = Instant::now();
    let waiting = async {
        loop {
            let is_over =
                job.ending().is_some() || start.elapsed() >= limit || context.is_cancelled();
            if is_met() {
                return true;
            } else if is_over {
                return false;
            }
            sleep(POLL).await;
        }
    };
    match monitoring {
        Some(monitoring) => monitoring.asking(context, waiting).await,
        None => waiting.await,
    }
}

fn has_gone_quiet(mut watch: LogTail) -> impl FnMut() -> bool {
    let mut last = Instant::now();
    move || {
        if watch.poll().is_some() {
            last = Instant::now();
        }
        last.elapsed() >= QUIET
    }
}

/// Watches a new job for a moment, so that one which fails at once is reported so.
pub(crate) async fn report_start(
    keepers: &Keepers,
    job: &Job,
    monitoring: Option<Monitoring>,
    context: &CallContext,
) -> Observation {
    let (start, mut is_quiet) = (Instant::now(), has_gone_quiet(job.watch()));
    let is_up = || match job.screen() {
        Some(screen) => is_quiet() && !screen.trim().is_empty(),
        None => start.elapsed() >= QUIET && (!job.is_kept() || !job.ports().is_empty()),
    };
    wait(job, &monitoring, SETTLING, context, is_up).await;
    let mut observation = report(keepers, job, monitoring, true, vec![], context).await;
    observation.facts.job = Some(job.number());
    observation
}

/// How the job is, and what it has printed since the model last looked.
async fn report(
    keepers: &Keepers,
    job: &Job,
    monitoring: Option<Monitoring>,
    is_start: bool,
    mut notes: Vec<String>,
    context: &CallContext,
) -> Observation {
    // Asked first, so that no output can come after an end that is reported.
    let (ending, run, secrets) = (job.ending(), context.run(), calls::secrets(keepers, context));
    let mut capture = Capture::new(secrets.clone(), Some(context));
    job.read(is_start, &mut |chunk| capture.push(chunk));
    let output = capture.finish();

    let mut headline = format!("job {} {}", job.number(), job.state_at(ending));
    headline += match (ending, is_start, job.is_kept()) {
        (None, true, true) => {
            " on the host's network. It outlives the run; the user has `windlass jobs`."
        }
        (None, true, false) => ". It is killed when Windlass exits; only a job with `keep` is not.",
        _ => ".",
    };
    headline += if job.screen().is_some() { " Its terminal:" } else { "" };
    let mut observation = match ending {
        Some(Ending::Exited(1..)) => Observation::error(ErrorCode::CommandFailed, headline),
        _ => Observation::new(headline),
    };
    if let Some(Ending::Exited(code)) = ending {
        observation.facts.exit_code = Some(code.cast_signed());
    }
    let failed = observation.error.is_some();
    if job.is_kept() && job.is_sandboxed() && failed {
        notes.push(
            "[A kept job has a sandbox and a /tmp of its own, unless `outside_sandbox` is set.]"
                .into(),
        );
    } else if let Some(monitoring) = monitoring {
        notes.extend(monitoring.report(&job.command(), output, failed).notes);
    }
    if ending.is_some() {
        job.mark_told(run);
        keepers.note_leftovers(run, &secrets);
        notes.extend(job.has_left_processes().then(|| calls::LEFT_RUNNING.into()));
    }
    capture.report(observation, &notes)
}
