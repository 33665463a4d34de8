//! One agent as another's tool. It has a context of its own, and spends from its caller's budget.
//!
//! The models are scripted, so this runs with no key.

use serde_json::json;
use windlass::tools::Files;
use windlass::{Agent, Scripted};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let reads = Scripted::new()
        .call("list_files", json!({"glob": "*.toml"}))
        .answer("It is a Rust project.");
    let scout = Agent::builder(reads).tools(Files::new(".")?.tools()).build()?;

    let leads = Scripted::new()
        .call("scout", json!({"task": "What kind of project is this?"}))
        .answer("Use `cargo test`.");
    let agent = Agent::builder(leads)
        .tool(scout.into_tool("scout", "Explores the project, and reports."))
        .max_steps(20)
        .build()?;

    let stop = agent.run("How do I run the tests?").await?;
    println!("{} ({}; scripted models)", stop.answer.unwrap_or_default(), stop.usage);
    Ok(())
}
