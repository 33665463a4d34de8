//! Makes three scripted runs under `DIR/runs`, writes the page of each to `DIR`, and prints their ids.
//!
//! `cargo run -p windlass-trace --example scripted_runs DIR`

#[path = "../tests/trace/runs.rs"]
mod runs;

use std::path::PathBuf;
use std::time::Duration;

use windlass_runtime::Store;
use windlass_trace::Trace;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = PathBuf::from(std::env::args_os().nth(1).ok_or("give a directory to write to")?);
    let store = Store::at(dir.join("runs"));
    for (name, run) in [
        ("markup", runs::markup(&store).await?),
        ("long", runs::long(&store, 1000).await?),
        ("bug_fix", runs::bug_fix(&store, Duration::from_millis(60)).await?),
    ] {
        let page = Trace::load(&store, &run)?.html(&Default::default());
        std::fs::write(dir.join(format!("{name}.html")), page)?;
        println!("{name} {run}");
    }
    Ok(())
}
