//! Prints what a model is told when it calls one file tool in the current directory.
//!
//! `cargo run -p windlass-tools --example call -- search_files '{"pattern":"TODO"}'`

use std::error::Error;

use windlass_core::Message;
use windlass_runtime::{Agent, Scripted};
use windlass_tools::Files;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let tool = args.next().ok_or("usage: call TOOL [JSON]")?;
    let args = serde_json::from_str(&args.next().unwrap_or("{}".into()))?;
    let model = Scripted::new().call(&tool, args).answer("done");
    Agent::builder(model.clone()).tools(Files::new(".")?.tools()).build()?.run("one call").await?;
    if let Some(Message::Step { observations, .. }) =
        model.requests().last().and_then(|last| last.messages().last())
    {
        println!("{}", observations[0].text);
    }
    Ok(())
}
