//! Keeping secrets out of what is made from a run's checkpoints, which hold the real files.

use std::collections::HashSet;
use std::path::PathBuf;

use windlass_core::RunId;
use windlass_runtime::{Secrets, Store};

use crate::settings::host_data;
use crate::{Environment, Error, Settings, Workspace};

const NEXT_FILE: &str = "\ndiff --git ";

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

    /// Masks `diff`, and says whether it held a secret. `git apply` refuses each file that did,
    /// since it would write the mask.
    pub fn apply(&self, diff: &mut String) -> bool {
        self.secrets.recognise(&self.run, &self.run_dir, diff);
        let exact = diff.clone();
        if !self.secrets.mask_diff(diff) {
            return false;
        }
        let exact: HashSet<&str> = exact.split(NEXT_FILE).collect();
        let mark = |file: &str| if exact.contains(file) { file.into() } else { for_reading(file) };
        *diff = diff.split(NEXT_FILE).map(mark).collect::<Vec<_>>().join(NEXT_FILE);
        true
    }
}

/// One file's diff in the form that git gives a binary file's, with the hunks after it.
fn for_reading(file: &str) -> String {
    let Some((head, rest)) = file.split_once("\n--- ") else { return file.into() };
    let mut lines = rest.splitn(3, '\n');
    let (Some(old), Some(new), Some(hunks)) =
        (lines.next(), lines.next().and_then(|line| line.strip_prefix("+++ ")), lines.next())
    else {
        return file.into();
    };
    // Git looks for the next line only after a line of the header.
    let index = if head.contains('\n') { "" } else { "\nindex 0000000..0000000" };
    let hunks = format!("\n{hunks}").replace("\n@@ ", "\nMasked: @@ ");
    format!("{head}{index}\nFiles {old} and {new} differ{hunks}")
}
