//! `jobs`: list, show and stop what runs have left running.

use anyhow::Result;
use serde_json::json;
use windlass::host::{DiffMask, Environment};
use windlass::tools::{KeptJob, KeptJobError};
use windlass::{Host, Store};
use windlass_core::text::{one_line, revealed};

use crate::args::{Jobs, JobsAction};
use crate::display::{ago, warn};
use crate::exit::{misuse, print};

pub(crate) async fn jobs(args: Jobs) -> Result<()> {
    let store = Host::new().store()?;
    match &args.action {
        None | Some(JobsAction::List) => list(&store, &args),
        Some(JobsAction::Log { id }) => {
            let job = find(&store, id)?;
            let mut log = job.log();
            DiffMask::of_run(&store, job.run(), &Environment::current())?.apply(&mut log);
            print(log)?;
            warn(format_args!("job {} {}", job.id(), job.state()));
            Ok(())
        }
        Some(JobsAction::Stop { ids }) => {
            for job in ids.iter().map(|id| find(&store, id)).collect::<Result<Vec<_>>>()? {
                let already = if job.is_running() { "" } else { "nothing to stop: " };
                job.stop().await?;
                warn(format_args!("{already}job {} {}: {}", job.id(), job.state(), command(&job)));
            }
            Ok(())
        }
    }
}

fn find(store: &Store, id: &str) -> Result<KeptJob> {
    KeptJob::find(store, id).map_err(|error| match error {
        KeptJobError::Store(error) => error.into(),
        error => misuse(error),
    })
}

fn command(job: &KeptJob) -> String {
    revealed(&one_line(&job.command(), 100))
}

fn list(store: &Store, args: &Jobs) -> Result<()> {
    let (shown, ended): (Vec<_>, Vec<_>) =
        KeptJob::all(store)?.into_iter().partition(|job| args.all || job.is_running());
    for job in &shown {
        if args.json {
            let started = humantime::format_rfc3339_seconds(job.started()).to_string();
            print(
                json!({"type": "job", "id": job.id(), "run": job.run(), "command": job.command(), "started": started, "running": job.is_running(), "ports": job.ports()}),
            )?;
        } else {
            let age = ago(job.started().elapsed().unwrap_or_default());
            print(format_args!("{}  {age:>7}  {}  {}", job.id(), job.state(), command(job)))?;
        }
    }
    if shown.is_empty() {
        let hint = if ended.is_empty() { "" } else { "; --all lists the jobs that have ended" };
        warn(format_args!("no run has left anything running{hint}"));
    }
    Ok(())
}
