//! Keeping secrets out of what is made from a run's checkpoints, which hold the real files.

use std::path::PathBuf;

use windlass_core::RunId;
use windlass_runtime::{Secrets, Store};

use crate::settings::host_data;
use crate::{Environment, Error, Settings, Workspace};

/// Masks a run's diffs before they are shown or exported.
pub struct DiffMask {
    secrets: Secrets,
    run: RunId,
    run_dir: PathBuf,
}

impl DiffMask {
    /// Knows the secrets that `run` knew, and those of `environment` and of its workspace now.
    pub fn of_run(store: &Store, run: &RunId, environment: &Environment) -> Result<Self, Error> {
        let secrets = match Settings::recorded(&host_data(&store.read(run)?), None, environment) {
            Ok(settings) => {
                let workspace = Workspace::new(&settings);
                drop(workspace.secret_guard());
                workspace.secrets().clone()
            }
            // The workspace may be gone, or the run a program's own.
            Err(_) => Workspace::new(&Settings::of_user(environment)?).secrets().clone(),
        };
        Ok(Self { secrets, run: run.clone(), run_dir: store.dir(run) })
    }

    /// Masks `diff`, and says whether it held a secret.
    pub fn apply(&self, diff: &mut String) -> bool {
        self.secrets.recognise(&self.run, &self.run_dir, diff);
        self.secrets.mask_diff(diff)
    }
}
