//! The user's check, made hard to cheat: under the protection of paths, and again in a clean copy.

use std::time::Duration;

use windlass_checkpoint::{Protection, WorkingCopy};
use windlass_core::CheckResult;
use windlass_runtime::{Observer, RunInfo, Verifier, async_trait};

use crate::error::blocking;
use crate::{Error, Workspace};

type Verdict = (Result<(), String>, Option<CheckResult>);

/// A check that does not count if it, or the code that it ran, changed a protected path.
pub(crate) struct Guarded<V> {
    pub(crate) check: V,
    /// As the user wrote it.
    pub(crate) command: String,
    pub(crate) protection: Option<Protection>,
}

#[async_trait]
impl<V: Verifier> Verifier for Guarded<V> {
    fn name(&self) -> &str {
        self.check.name()
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }

    async fn check(&self, answer: &str, run: &RunInfo) -> Result<(), String> {
        self.judge(answer, run).await.0
    }

    async fn judge(&self, answer: &str, run: &RunInfo) -> Verdict {
        let (outcome, result) = self.check.judge(answer, run).await;
        let Some(protection) = &self.protection else { return (outcome, result) };
        let Some(note) = protection.enforce(run).await else { return (outcome, result) };
        let why = outcome.err().unwrap_or("The check passed, but that does not count.".into());
        (Err(format!("{why}\n[{note}]")), result.map(|it| CheckResult::new(false, it.exit_code)))
    }

    async fn baseline(&self, limit: Duration, run: &RunInfo) -> (CheckResult, String) {
        let Some(protection) = &self.protection else {
            return self.check.baseline(limit, run).await;
        };
        let _ = protection.prepare_change(run, None).await;
        let (result, mut output) = self.check.baseline(limit, run).await;
        output.extend(protection.enforce(run).await.map(|note| format!("\n[{note}]")));
        (result, output)
    }
}

/// Runs the check on what `windlass apply` would bring, and nothing else: the files as they were,
/// the run's diff, and a new sandbox.
pub(crate) struct Recheck {
    pub(crate) workspace: Workspace,
    pub(crate) copy: WorkingCopy,
    pub(crate) command: String,
}

/// Removes a copy, also when its check is cancelled.
struct Scratch(WorkingCopy);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = WorkingCopy::remove(self.0.dir());
    }
}

impl Recheck {
    async fn in_clean_copy(&self, answer: &str, run: &RunInfo) -> Result<Verdict, Error> {
        let (copy, protected) = (self.copy.clone(), self.workspace.protected_globs());
        let clean = blocking(move || {
            let name = copy.dir().file_name().unwrap_or_default().display();
            let dir = copy.dir().with_file_name(format!("{name}-recheck"));
            Ok(Scratch(copy.clean(&dir, |path| protected.covers(path))?))
        });
        let clean = clean.await?;
        let workspace = self.workspace.clone().in_copy(clean.0.clone());
        let check = workspace.shell().build().verifier(&workspace.meaning(&self.command));
        let mut verdict = check.judge(answer, run).await;
        // A pass that is turned down with exit code 0 may be a doubt that is told once, and the
        // model has heard that of the first check.
        if verdict.1.is_some_and(|it| !it.passed && it.exit_code == Some(0)) {
            verdict = check.judge(answer, run).await;
        }
        let _ = tokio::task::spawn_blocking(move || drop(clean)).await;
        Ok(verdict)
    }
}

#[async_trait]
impl Verifier for Recheck {
    fn name(&self) -> &str {
        "clean copy"
    }

    async fn check(&self, answer: &str, run: &RunInfo) -> Result<(), String> {
        self.judge(answer, run).await.0
    }

    async fn judge(&self, answer: &str, run: &RunInfo) -> Verdict {
        let (outcome, result) = match self.in_clean_copy(answer, run).await {
            Ok(verdict) => verdict,
            Err(error) => (Err(error.to_string()), None),
        };
        let explained = |why| format!("{}\n{why}", include_str!("prompts/recheck.txt").trim_end());
        let result = result.unwrap_or(CheckResult::new(false, None));
        (outcome.map_err(explained), Some(result.in_clean_copy()))
    }
}
