//! The user's own check, as the judge of an answer and as the `run_test` tool.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use windlass_core::{Access, Observation, ToolSpec, text};
use windlass_runtime::{CallContext, RunInfo, Tool, ToolError, Verifier, async_trait};

use crate::bash::{self, Args};
use crate::capture::Capture;
use crate::job::End;
use crate::keeper::Keeper;
use crate::keepers::Keepers;

/// A test suite may be slow. The run's own time budget applies too.
const TIMEOUT: Duration = Duration::from_secs(1800);
const SHOWN_BYTES: usize = 6000;

pub(crate) struct Check {
    pub(crate) keepers: Keepers,
    pub(crate) command: String,
}

impl Check {
    /// What is wrong, if anything.
    async fn failure(&self, keeper: &Keeper) -> std::io::Result<Option<String>> {
        let mut job = keeper.run(&self.command).await?;
        let mut capture = Capture::new(self.keepers.options.secrets.clone(), None);
        let end =
            job.finish(TIMEOUT, std::future::pending(), &mut |chunk| capture.push(chunk)).await;
        job.release();
        let sandbox = keeper.sandbox.as_deref();
        let swept = sandbox.and_then(|sandbox| sandbox.sweep());
        let how = match end {
            End::Exited(0) => return Ok(None),
            End::Exited(code) => format!("failed with exit code {code}"),
            End::TimedOut => format!("was killed after {} s", TIMEOUT.as_secs()),
            End::Cancelled | End::Lost => "was killed".into(),
        };
        let output = capture.finish();
        let blocked = sandbox.and_then(|sandbox| sandbox.diagnose(&self.command, output, true));
        let mut lines = vec![format!("`{}` {how}", self.command), text::ends(output, SHOWN_BYTES)];
        lines.extend(swept.into_iter().chain(blocked.map(|blocked| blocked.note())));
        Ok(Some(lines.join("\n").trim_end().into()))
    }
}

#[async_trait]
impl Verifier for Check {
    fn name(&self) -> &str {
        "verify"
    }

    async fn check(&self, _answer: &str, run: &RunInfo) -> Result<(), String> {
        let not_started = |error| bash::not_started(error).message;
        // The run's keeper has its background servers. But a verifier is not told when the run
        // ends, so a keeper that it has to start lasts only for the check.
        let shared = self.keepers.running(run).await;
        let Keepers { options, .. } = &self.keepers;
        let keeper = match shared.clone() {
            Some(keeper) => keeper,
            None => {
                let own =
                    Keeper::start(options.clone(), self.keepers.usual_place(), &options.secrets);
                Arc::new(own.await.map_err(not_started)?)
            }
        };
        let failure = self.failure(&keeper).await;
        if shared.is_none() {
            keeper.close().await;
        }
        failure.map_err(not_started)?.map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Tool for Check {
    fn spec(&self) -> ToolSpec {
        let mut description = format!("Run the check that must pass: `{}`", self.command);
        self.keepers.options.secrets.mask(&mut description);
        let schema = json!({"type": "object", "properties": {}});
        ToolSpec::new("run_test", &description, schema, Access::Write)
    }

    async fn call(&self, _: Value, context: CallContext) -> Result<Observation, ToolError> {
        let (command, timeout_s) = (self.command.clone(), Some(TIMEOUT.as_secs_f64()));
        let args = Args { command, timeout_s, background: false, outside_sandbox: false };
        bash::execute(&self.keepers, &args, &context).await
    }

    async fn close(&self, run: &RunInfo) {
        self.keepers.close(run).await;
    }
}
