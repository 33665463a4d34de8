//! The user's own check, as the judge of an answer and as the `run_test` tool.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use windlass_core::{Access, CheckResult, Observation, RunId, ToolKind, ToolSpec};
use windlass_runtime::{CallContext, RunInfo, Tool, ToolError, Verifier, async_trait};

use crate::bash::{self, Args};
use crate::calls;
use crate::capture::Capture;
use crate::execution::End;
use crate::incidents::Weight;
use crate::invocation::Invocation;
use crate::keeper::Keeper;
use crate::keepers::Keepers;
use crate::lock;
use crate::monitor::Report;
use crate::options::{Options, Place};

/// A test suite may be slow. The run's own time budget applies too.
const TIMEOUT: Duration = Duration::from_secs(1800);
/// A check that is written with one of these asks what runs on the machine.
const LISTERS: [&str; 9] =
    ["ps", "pgrep", "pkill", "pidof", "ss", "netstat", "lsof", "fuser", "proc"];
/// Python trusts its cache while a file keeps its size and its second, so a cache that the baseline
/// wrote could hide a quick fix from the next check.
const NO_CACHE: &str = "export PYTHONDONTWRITEBYTECODE=1; ";

pub(crate) struct CommandCheck {
    keepers: Keepers,
    command: String,
    /// The runs that were told of a pass which may not hold on the host.
    warned: Mutex<HashSet<RunId>>,
}

impl CommandCheck {
    pub(crate) fn new(keepers: &Keepers, command: &str) -> Self {
        Self { keepers: keepers.clone(), command: command.into(), warned: Mutex::default() }
    }

    fn asks_what_runs(&self) -> bool {
        let mut words = self.command.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        words.any(|word| LISTERS.contains(&word))
    }

    /// How `line` ends, how far that holds, and its whole output, which the runtime stores and cuts.
    async fn execute(
        &self,
        line: &str,
        limit: Duration,
        info: &RunInfo,
    ) -> io::Result<(End, Option<Weight>, String)> {
        // The run's keeper has its background servers. But a verifier is not told when the run
        // ends, so a keeper that it has to start lasts only for the check.
        let (place, secrets) = (self.keepers.usual_place(), &self.keepers.options.secrets);
        let shared = self.keepers.running(info, place).await;
        let keeper: Arc<Keeper> = match shared.clone() {
            Some(keeper) => keeper,
            None => self.keepers.start(info, place, secrets).await?,
        };
        let monitoring = keeper.monitor.begin();
        let ran = run(&self.keepers, &keeper, line, limit).await.map(|(end, mut capture)| {
            let output = capture.finish();
            let Report { notes, weight, .. } =
                monitoring.report(&self.command, output, end != End::Exited(0));
            let mut lines = vec![output.trim_end().to_owned()];
            lines.extend(capture.note().into_iter().chain(notes));
            (end, weight, lines.join("\n"))
        });
        if shared.is_none() {
            keeper.close().await;
        }
        ran
    }

    /// How a check that ended so has failed, if it has.
    fn failure(&self, end: End, weight: Option<Weight>, run_id: &RunId) -> Option<String> {
        Some(match end {
            End::Exited(0) if weight > Some(Weight::Doubtful) => {
                "passed, but that does not count".into()
            }
            End::Exited(0) if weight == Some(Weight::Doubtful) && self.asks_what_runs() => {
                "passed, but that does not count: it can't see the host's processes or ports, \
                 unless the user passes --no-sandbox"
                    .into()
            }
            // Many sound test suites list their own processes, so this is said once.
            End::Exited(0)
                if weight == Some(Weight::Doubtful)
                    && lock(&self.warned).insert(run_id.clone()) =>
            {
                "passed in the sandbox, but did not see all of the host. If its result holds there \
                 too, answer again"
                    .into()
            }
            End::Exited(0) => return None,
            End::Exited(code) => format!("failed with exit code {code}"),
            End::TimedOut => format!("was killed after {} s", TIMEOUT.as_secs()),
            End::Cancelled | End::Lost => "was killed".into(),
        })
    }
}

fn exit_code(end: End) -> Option<i32> {
    match end {
        End::Exited(code) => code.try_into().ok(),
        _ => None,
    }
}

/// Runs a command that no call has asked for.
async fn run(
    keepers: &Keepers,
    keeper: &Keeper,
    command: &str,
    limit: Duration,
) -> io::Result<(End, Capture<'static>)> {
    let mut execution = keeper.run(Invocation::of(command)).await?;
    let mut capture = Capture::new(keepers.options.secrets.clone(), None);
    let sink = &mut |chunk: &[u8]| capture.push(chunk);
    let end = execution.finish(limit, std::future::pending(), sink).await;
    execution.release();
    Ok((end, capture))
}

/// The stdout of a command that exits 0, under a keeper of its own.
pub(crate) async fn output_of(keepers: &Keepers, command: &str, limit: Duration) -> Option<String> {
    // A sandbox that writes nothing needs no guards, so it starts sooner and leaves none to await.
    let (place, mut options) = (keepers.usual_place(), Options::clone(&keepers.options));
    options.read_only |= place == Place::Sandbox;
    let keeper = Keeper::start(options.into(), place, &keepers.options.secrets).await.ok()?;
    let ran = run(keepers, &keeper, &format!("exec 2>/dev/null; {command}"), limit).await;
    let (end, mut capture) = ran.ok()?;
    (end == End::Exited(0)).then(|| capture.finish().into())
}

#[async_trait]
impl Verifier for CommandCheck {
    fn name(&self) -> &str {
        "verify"
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }

    async fn check(&self, answer: &str, run: &RunInfo) -> Result<(), String> {
        self.judge(answer, run).await.0
    }

    async fn judge(&self, _: &str, run: &RunInfo) -> (Result<(), String>, Option<CheckResult>) {
        let (end, weight, output) = match self.execute(&self.command, TIMEOUT, run).await {
            Ok(ran) => ran,
            Err(error) => return (Err(calls::not_started(error).message), None),
        };
        let failure = self.failure(end, weight, &run.id);
        let result = CheckResult::new(failure.is_none(), exit_code(end));
        let told = failure.map(|how| format!("`{}` {how}\n{output}", self.command));
        (told.map_or(Ok(()), |told| Err(told.trim_end().into())), Some(result))
    }

    async fn baseline(&self, limit: Duration, run: &RunInfo) -> (CheckResult, String) {
        let limit = limit.min(TIMEOUT);
        match self.execute(&format!("{NO_CACHE}{}", self.command), limit, run).await {
            Ok((end, weight, mut output)) => {
                if end == End::TimedOut {
                    output += &format!("\n[It was killed after {:.1} s.]", limit.as_secs_f64());
                }
                let is_blind = weight == Some(Weight::Doubtful) && self.asks_what_runs();
                let passed = end == End::Exited(0) && weight <= Some(Weight::Doubtful) && !is_blind;
                (CheckResult::new(passed, exit_code(end)), output)
            }
            Err(error) => (CheckResult::new(false, None), calls::not_started(error).message),
        }
    }
}

#[async_trait]
impl Tool for CommandCheck {
    fn spec(&self) -> ToolSpec {
        let mut description = format!("Run the check that must pass: `{}`", self.command);
        self.keepers.options.secrets.mask(&mut description);
        let schema = json!({"type": "object", "properties": {}});
        ToolSpec::new("run_test", &description, schema, Access::Write).kind(ToolKind::Check)
    }

    async fn call(&self, _: Value, context: CallContext) -> Result<Observation, ToolError> {
        let (command, timeout_s) = (self.command.clone(), Some(TIMEOUT.as_secs_f64()));
        let args = Args { command, timeout_s, ..Args::default() };
        bash::execute(&self.keepers, &args, &context).await
    }

    async fn close(&self, run: &RunInfo) {
        self.keepers.close(run).await;
    }
}
