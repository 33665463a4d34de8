//! One try at one case: a fresh workspace, the agent's run, then the checks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_core::{Access, Event, Fault, Reason, Record, RunId, Stop};
use windlass_runtime::{Model, RunInfo, Store, Verifier};

use crate::check::{self, Check, Evidence};
use crate::playback::{Move, Playback};
use crate::workspace::{self, Workspace};
use crate::{Case, Finding, Outcome, Trial, judge};

/// What is being evaluated. It must keep its agent from the
/// [`secret_paths`](crate::Suite::secret_paths), and from the results.
pub trait Subject {
    /// Runs an agent on the attempt until it stops. An error means that it could not.
    fn run(&self, attempt: Attempt<'_>) -> impl Future<Output = Result<Stop, String>>;

    /// Where those runs are journaled.
    fn store(&self) -> Store;

    /// A check that runs a case's own `command`, in the sandbox.
    fn command(&self, workspace: &Path, command: &str) -> impl Verifier;

    /// The model for `judge` checks. Without one, a case that has such a check can't be scored.
    fn judge(&self) -> Option<Arc<dyn Model>>;
}

/// What a [`Subject`] is to run.
#[non_exhaustive]
pub struct Attempt<'a> {
    /// The task and the limits.
    pub case: &'a Case,
    /// The fresh copy.
    pub workspace: &'a Path,
    /// Files in it for `query_sql`.
    pub db: Vec<PathBuf>,
    /// The command that an answer must pass.
    pub verify: Option<&'a str>,
    /// A scripted model to use in place of the subject's own.
    pub script: Option<Arc<dyn Model>>,
}

/// Who plays the model's part.
#[derive(Clone, Copy)]
pub(crate) enum Player<'a> {
    /// The one that the case calls for.
    Usual,
    /// A script that tests the checks. No judge is asked.
    Probe { moves: &'a [Move], verified: bool },
}

pub(crate) async fn run(
    case: &Case,
    repeat: u32,
    player: Player<'_>,
    subject: &impl Subject,
) -> Trial {
    let mut trial = Trial::of(case, repeat);
    if let Err(problem) = carry_out(case, player, subject, &mut trial).await {
        trial.problem = Some(problem);
    }
    trial
}

async fn carry_out(
    case: &Case,
    player: Player<'_>,
    subject: &impl Subject,
    trial: &mut Trial,
) -> Result<(), String> {
    let spec = &case.spec;
    let unready = |error: std::io::Error| format!("could not prepare the workspace: {error}");
    let workspace = Workspace::claim().map_err(unready)?;
    workspace.fill(case.workspace().as_deref(), &spec.files).map_err(unready)?;
    if let Some(setup) = &spec.setup {
        command(case, setup, &workspace, subject).await.map_err(|why| format!("setup: {why}"))?;
    }
    let before = workspace::snapshot(&workspace.0).map_err(unready)?;
    let db: Result<_, _> = spec.db.iter().map(|file| workspace.resolve(file)).collect();
    let (moves, verified) = match player {
        Player::Usual => (spec.playback.then_some(&spec.reference[..]), true),
        Player::Probe { moves, verified } => (Some(moves), verified),
    };
    let attempt = Attempt {
        case,
        workspace: &workspace.0,
        db: db.map_err(unready)?,
        verify: spec.verify.as_deref().filter(|_| verified),
        script: moves.map(|moves| Arc::new(Playback::new(moves, &workspace.0)) as _),
    };

    let stop = subject.run(attempt).await?;
    let journals = journals(&subject.store(), &stop.run).map_err(|error| error.to_string())?;
    trial.time_ms = journals[0].last().map_or(0, |record| record.work_ms);
    (trial.run, trial.reason) = (Some(stop.run.clone()), Some(stop.reason));
    (trial.answer, trial.usage) = (stop.answer.clone(), stop.usage);
    if let Some(why) = outage(&stop, &journals[0]).filter(|_| moves.is_none()) {
        trial.outcome = Outcome::Outage;
        return Err(why);
    }

    let failed = |record: &&Record| matches!(&record.event, Event::Observed { observation, .. } if observation.error.is_some());
    let evidence = Evidence {
        task: case.task(),
        stop: &stop,
        finished_calls: journals
            .iter()
            .flat_map(|records| check::finished_calls(records))
            .collect(),
        failed_calls: journals.iter().flatten().filter(failed).count(),
        workspace: &workspace,
        before: &before,
        after: workspace::snapshot(&workspace.0),
    };
    trial.unobserved = stop.reason == Reason::Answered && !has_looked(&evidence, &journals[0]);
    examine(case, &evidence, matches!(player, Player::Usual), subject, trial).await?;
    let passed = trial.checks.iter().all(|finding| finding.problem.is_none());
    trial.outcome = if passed { Outcome::Passed } else { Outcome::Failed };
    Ok(())
}

async fn examine(
    case: &Case,
    evidence: &Evidence<'_>,
    judged: bool,
    subject: &impl Subject,
    trial: &mut Trial,
) -> Result<(), String> {
    let answered = Check::Stop(Reason::Answered);
    let mut checks: Vec<_> = case.spec.checks.iter().collect();
    if !checks.iter().any(|check| matches!(check, Check::Stop(_))) {
        checks.insert(0, &answered);
    }
    // Commands come last, since they and their files change what the other checks look at.
    checks.sort_by_key(|check| matches!(check, Check::Command(_)));
    let (workspace, mut filled) = (evidence.workspace, None);
    for check in checks {
        let mut judged_by = None;
        let verdict = match check {
            Check::Command(line) => {
                let fill =
                    || workspace.fill(case.folder("checks").as_deref(), &case.spec.check_files);
                match filled.get_or_insert_with(fill) {
                    Ok(()) => command(case, line, workspace, subject).await,
                    Err(error) => Err(format!("the check files could not be copied in: {error}")),
                }
            }
            Check::Judge(_) if !judged => continue,
            Check::Judge(criterion) => {
                let model = subject.judge().ok_or("the case needs a judging model")?;
                judged_by = Some(model.info().name);
                let asked = judge::ask(model, criterion, case.task(), evidence).await;
                let (verdict, spent) = asked.inspect_err(|_| trial.outcome = Outcome::Outage)?;
                trial.judge_tokens += spent.tokens();
                verdict
            }
            _ => evidence.inspect(check),
        };
        trial.checks.push(Finding { check: check.to_string(), problem: verdict.err(), judged_by });
    }
    Ok(())
}

async fn command(
    case: &Case,
    line: &str,
    workspace: &Workspace,
    subject: &impl Subject,
) -> Result<(), String> {
    let (check, limit) = (subject.command(&workspace.0, line), case.command_timeout());
    let run = RunInfo::new(RunId::new("check"), &workspace.0);
    let ended = tokio::time::timeout(limit, check.check("", &run)).await;
    ended.map_err(|_| format!("`{line}` was killed after {} s", limit.as_secs()))?
}

/// The records of a run, and then those of each sub-agent.
fn journals(store: &Store, run: &RunId) -> Result<Vec<Vec<Record>>, windlass_runtime::Error> {
    let records = store.read(run)?;
    let children = records.iter().filter_map(|record| match &record.event {
        Event::CallStarted { call, allowance: Some(_), .. } => {
            journals(store, &run.child(*call)).ok()
        }
        _ => None,
    });
    let children: Vec<_> = children.flatten().collect();
    Ok([records].into_iter().chain(children).collect())
}

/// The provider's failure that ended the run, if one did. A context that overflows is the agent's.
fn outage(stop: &Stop, records: &[Record]) -> Option<String> {
    let last = records.iter().rev().find_map(|record| match &record.event {
        Event::Replied { .. } => Some(None),
        Event::ModelFailed { error, .. } if error.fault != Fault::Cancelled => Some(Some(error)),
        _ => None,
    });
    let error = last??;
    let ended_it = matches!(stop.reason, Reason::Failed | Reason::Timeout);
    (ended_it && error.fault != Fault::Overflow).then(|| error.message.clone())
}

/// Whether a tool ran that can show something of the world, which the agent's own notes can't.
fn has_looked(evidence: &Evidence, records: &[Record]) -> bool {
    let Some(Event::Started { setup, .. }) = records.first().map(|first| &first.event) else {
        return false;
    };
    let mut worldly =
        setup.tools.iter().filter(|tool| matches!(tool.access, Access::Read | Access::Write));
    worldly.any(|tool| evidence.finished_calls.iter().any(|call| call.tool == tool.name))
}
