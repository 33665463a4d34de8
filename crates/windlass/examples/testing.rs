//! Testing your own agent: script the model, run the real tools, and look at what it was sent.

use serde_json::json;
use windlass::tools::Files;
use windlass::{Agent, ErrorCode, Message, Model, Scripted};

/// Your program builds its agent around any model.
fn my_agent(model: impl Model) -> Result<Agent, Box<dyn std::error::Error>> {
    Ok(Agent::builder(model)
        .instructions("Cite the file.")
        .tools(Files::new(".")?.tools())
        .build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model =
        Scripted::new().call("read_file", json!({"path": "no-such-file"})).answer("It is missing.");
    my_agent(model.clone())?.run("Read no-such-file.").await?;

    let second = &model.requests()[1];
    let Some(Message::Step { observations, .. }) = second.messages().last() else {
        return Err("the model never saw its call's result".into());
    };
    assert!(second.system().ends_with("Cite the file."));
    assert_eq!(observations[0].error, Some(ErrorCode::FileNotFound));
    println!("The scripted model was told: {}", observations[0].text);
    Ok(())
}
