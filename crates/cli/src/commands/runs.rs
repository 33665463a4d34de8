//! `runs`: list and prune.

use anyhow::Result;
use serde_json::json;
use windlass::Host;
use windlass::tools::KeptJob;
use windlass_core::text::{one_line, printable};

use crate::args::Runs;
use crate::display::{age, ago, warn};
use crate::exit::print;

pub(crate) fn runs(args: &Runs) -> Result<()> {
    let host = Host::new();
    let store = host.store()?;
    let mut runs = store.list()?;
    if let Some(oldest) = args.prune {
        runs.retain(|run| !run.running && age(run) >= oldest);
        for job in KeptJob::all(&store)?.iter().filter(|job| job.is_running()) {
            if let Some(at) = runs.iter().position(|run| run.id == *job.run()) {
                warn(format_args!(
                    "kept run {}: its job {} is running",
                    runs.remove(at).id,
                    job.id()
                ));
            }
        }
        runs.iter().try_for_each(|run| host.remove(&run.id))?;
        host.remove_orphans()?;
        warn(format_args!("deleted {} runs", runs.len()));
    } else if runs.is_empty() {
        warn("there are no runs yet; start one with `windlass run TASK`");
    }
    for run in &runs {
        let status = match &run.stop {
            Some(stop) => stop.reason.to_string(),
            None => if run.running { "running" } else { "unfinished" }.into(),
        };
        if args.json {
            let (updated, usage) = (
                humantime::format_rfc3339_seconds(run.updated).to_string(),
                run.stop.as_ref().map(|stop| stop.usage),
            );
            print(
                json!({"type": "run", "run": run.id, "status": status, "updated": updated, "model": run.model, "workspace": run.workspace, "task": run.task, "usage": usage}),
            )?;
        } else {
            let line = format!(
                "{}  {:>8}  {status:17}  {}  {}  {}",
                run.id,
                ago(age(run)),
                run.model,
                run.workspace.as_ref().map_or("-".into(), |dir| dir.to_string_lossy()),
                one_line(&run.task, 80)
            );
            print(printable(&line))?;
        }
    }
    Ok(())
}
