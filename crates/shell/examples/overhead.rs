//! Measures what the shell adds to a command, and what a flood of output costs.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass_core::{Observation, ToolSpec};
use windlass_runtime::{Agent, CallContext, Scripted, Secrets, Tool, ToolError, async_trait};
use windlass_shell::Shell;

const ROUNDS: usize = 500;

/// Calls the real tool from within one call, which leaves the journal out of the figures.
struct Timed<T>(T);

#[async_trait]
impl<T: Tool> Tool for Timed<T> {
    fn spec(&self) -> ToolSpec {
        self.0.spec()
    }

    async fn call(&self, _: Value, context: CallContext) -> Result<Observation, ToolError> {
        let time = async |command: &str| {
            let start = Instant::now();
            self.0.call(json!({"command": command}), context.clone()).await.map(|_| start.elapsed())
        };
        println!("  the first command: {:.1?}", time("echo hi").await?);
        let (mut ours, mut bare) = (vec![], vec![]);
        for _ in 0..ROUNDS {
            ours.push(time("echo hi").await?);
            let start = Instant::now();
            Command::new("bash").args(["-c", "echo hi"]).output()?;
            bare.push(start.elapsed());
        }
        let median = |mut times: Vec<Duration>| *times.select_nth_unstable(ROUNDS / 2).1;
        println!("  a later one: {:.2?}; bare `bash -c`: {:.2?}", median(ours), median(bare));
        println!("  200 MB: {:.1?}", time("yes 'a line of a log' | head -c 200000000").await?);
        Ok("measured".into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let workspace = tempfile::tempdir()?;
    for sandbox in [true, false] {
        let shell = Shell::builder(&workspace).sandbox(sandbox).build();
        let start = Instant::now();
        println!("{:?}, found in {:.1?}", shell.confinement(), start.elapsed());
        let script = Scripted::new().call("bash", json!({"command": "all"})).answer("done");
        let agent = Agent::builder(script).secrets(Secrets::new(["dummy-key"]));
        agent.tool(Timed(shell.tool())).build()?.run("Measure.").await?;
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    status.lines().filter(|line| line.starts_with("VmHWM")).for_each(|line| println!("{line}"));
    Ok(())
}
