//! The smallest useful agent: a hosted model that can read and change the current directory.
//!
//! `cargo run -p windlass --example smallest -- deepseek/deepseek-flash "What is this project?"`

use windlass::models::Hosted;
use windlass::tools::{Files, Shell};
use windlass::{Agent, Event, Update};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, task] =
        Vec::from_iter(std::env::args()).try_into().or(Err("give MODEL TASK"))?;
    let agent = Agent::builder(Hosted::builder(model).build()?)
        .tools(Files::new(".")?.tools())
        .tool(Shell::builder(".").build().tool())
        .build()?;
    let mut run = agent.start(task)?;
    while let Some(update) = run.next().await {
        if let Update::Event(Event::CallStarted { name, args, .. }) = update {
            eprintln!("{name} {args}");
        }
    }
    let stop = run.finish().await?;
    println!("{}: {}", stop.reason, stop.answer.or(stop.detail).unwrap_or_default());
    Ok(())
}
