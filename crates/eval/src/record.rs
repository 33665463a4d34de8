//! Turning a recorded run into a case that plays its replies back.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use windlass_core::{CallId, Event, Purpose, Reason, RunId};
use windlass_runtime::Store;

use crate::Error;
use crate::case::{FILE_NAME, Spec};
use crate::check::{self, Check};
use crate::playback::{self, Move};
use crate::workspace::{self, Inside, Workspace};

const MAX_WORKSPACE_BYTES: u64 = 200 << 20;

/// Makes the case folder `target` from a run of the `windlass` command that ended with an answer.
///
/// Its workspace is the run's as it is now, less what git ignores, with `diff` taken back: that is
/// the patch of all that the run changed.
pub fn record(store: &Store, run: &RunId, diff: &str, target: &Path) -> Result<(), Error> {
    let unfit = |problem: &str| Error::unusable(&store.dir(run), problem);
    let records = store.read(run)?;
    let events = || records.iter().map(|record| &record.event);
    let (Some(Event::Started { task, setup, .. }), Some(Event::Stopped(stop))) =
        (events().next(), events().next_back())
    else {
        return Err(unfit("the run has not stopped; resume it first"));
    };
    if stop.reason != Reason::Answered || events().any(|event| matches!(event, Event::User { .. }))
    {
        return Err(unfit("a case needs a run of one message that ended with an answer"));
    }
    let source =
        setup.host["workspace"].as_str().ok_or_else(|| unfit("the run has no workspace"))?;
    if target.exists() {
        return Err(Error::unusable(target, "this case exists already; choose another name"));
    }

    let (copy, source) = (Workspace::claim().map_err(Error::at(target))?, Path::new(source));
    let suite = target.parent().and_then(|suite| suite.canonicalize().ok());
    copy_project(source, suite.as_deref(), &copy.0).map_err(Error::at(source))?;
    let after = workspace::snapshot(&copy.0).map_err(Error::at(source))?;
    take_back(diff, &copy.0).map_err(Error::at(source))?;
    let before = workspace::snapshot(&copy.0).map_err(Error::at(source))?;

    let options = &setup.host["options"];
    let db = options["db"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let db = db.map(|file| Some(Inside(Path::new(file).strip_prefix(source).ok()?.into())));
    let mut spec = Spec {
        family: Some("recorded".into()),
        task: task.clone(),
        playback: true,
        verify: options["verify"].as_str().map(Into::into),
        db: db
            .collect::<Option<_>>()
            .ok_or_else(|| unfit("its database is not in its workspace"))?,
        ..Spec::default()
    };
    let (mut tools, mut failed) = (BTreeMap::new(), 0);
    script(store, run, source, &mut spec.reference, &mut tools, &mut failed)?;
    let calls = tools.into_iter();
    spec.checks.extend(calls.map(|(tool, times)| Check::Called {
        tool,
        args: None,
        times: Some(times),
    }));
    spec.checks.push(Check::FailedCallsAtMost(failed));
    spec.checks.extend(spec.verify.clone().map(Check::Command));
    let changed = workspace::changes(&before, &after, Path::new(""));
    spec.checks.extend(changed.is_empty().then(|| Check::Unchanged(Inside(".".into()))));
    spec.checks.extend(changed.into_iter().map(|path| Check::FileHash {
        path: Inside(path.into()),
        blake3: after.get(path).map_or("absent".into(), |hash| hash.to_string()),
    }));

    let write = || {
        let text = toml::to_string(&spec).map_err(io::Error::other)?;
        fs::create_dir_all(target.join("workspace"))?;
        workspace::copy(&copy.0, workspace::walk(&copy.0)?, &target.join("workspace"))?;
        fs::write(target.join(FILE_NAME), text)
    };
    write().map_err(Error::at(target))
}

/// One move for each call, so that a sub-agent's replies can follow the call that started it.
fn script(
    store: &Store,
    run: &RunId,
    source: &Path,
    moves: &mut Vec<Move>,
    tools: &mut BTreeMap<String, usize>,
    failed: &mut usize,
) -> Result<(), Error> {
    let records = store.read(run)?;
    for call in check::finished_calls(&records) {
        *tools.entry(call.tool.into()).or_default() += 1;
    }
    for record in &records {
        match &record.event {
            Event::Observed { observation, .. } => {
                *failed += usize::from(observation.error.is_some())
            }
            Event::Replied { purpose: Purpose::Step, step, reply } => {
                for (call, index) in reply.calls().zip(1..) {
                    let args = playback::replaced(
                        call.args.clone(),
                        &source.to_string_lossy(),
                        playback::WORKSPACE,
                    );
                    let args = args.as_object().cloned().unwrap_or_default();
                    moves.push(Move::Call { tool: call.name.clone(), args });
                    let child = run.child(CallId { step: *step, index });
                    if store.dir(&child).exists() {
                        script(store, &child, source, moves, tools, failed)?;
                    }
                }
                let is_answer =
                    reply.calls().next().is_none() && reply.finish == Default::default();
                let answer = Some(reply.text()).filter(|text| is_answer && !text.is_empty());
                moves.extend(answer.map(|answer| Move::Answer { answer }));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Leaves out `.env` files, since a case is made to be committed.
fn copy_project(source: &Path, suite: Option<&Path>, to: &Path) -> io::Result<()> {
    let suite = suite.map(Path::to_owned);
    let mut walk = ignore::WalkBuilder::new(source);
    walk.hidden(false).require_git(false).filter_entry(move |entry| {
        let name = entry.file_name().to_string_lossy();
        let is_private = [".git", ".windlass", ".env", "__pycache__"].contains(&&*name)
            || name.starts_with(".env.");
        !is_private && Some(entry.path()) != suite.as_deref()
    });
    let paths = workspace::relative(source, walk.build())?;
    let sizes =
        paths.iter().filter_map(|path| Some(source.join(path).symlink_metadata().ok()?.len()));
    if sizes.sum::<u64>() > MAX_WORKSPACE_BYTES {
        return Err(io::Error::other(
            "this is over 200 MiB; list what the case does not need in .ignore",
        ));
    }
    workspace::copy(source, paths, to)
}

fn take_back(diff: &str, dir: &Path) -> io::Result<()> {
    if diff.is_empty() {
        return Ok(());
    }
    let mut git = Command::new("git");
    git.args(["apply", "--reverse", "--whitespace=nowarn", "--exclude=*__pycache__/*"])
        .current_dir(dir);
    // Inside some other repository, git would skip every path.
    git.env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir)).env_remove("GIT_DIR");
    let spawned = git.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut git =
        spawned.map_err(|error| io::Error::other(format!("git is needed here: {error}")))?;
    git.stdin.take().map_or(Ok(()), |mut input| input.write_all(diff.as_bytes()))?;
    let output = git.wait_with_output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the run's changes can't be taken back from the files as they are now; restore them as the run left them\n{}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    )))
}
