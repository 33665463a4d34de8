//! Middleware that holds a large refund for a person, and a run that is approved later.
//!
//! The model is scripted, so this runs with no key.

use serde_json::json;
use windlass::{
    Agent, Answer, Call, Decision, FnTool, Middleware, Question, Reason, RunInfo, Scripted,
    async_trait,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u64,
}

struct FourEyes;

#[async_trait]
impl Middleware for FourEyes {
    fn name(&self) -> &str {
        "four-eyes"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        match call.args["cents"].as_u64() {
            Some(10_000..) => Decision::Ask(Question::new("a large refund", call.args.to_string())),
            _ => Decision::Allow,
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), windlass::Error> {
    let refund = |Refund { cents }| async move { Ok(format!("Refunded {cents} cents.")) };
    let model = Scripted::new().call("refund", json!({"cents": 25_000})).answer("It is refunded.");
    let agent = Agent::builder(model)
        .tool(FnTool::new("refund", "Pays money back.", refund))
        .middleware(FourEyes)
        .build()?;

    let stop = agent.run("Refund the order.").await?;
    assert_eq!(stop.reason, Reason::AwaitingApproval);

    // With a lasting `Store`, this can be days later and in another process.
    let journal = agent.store().open(&stop.run)?;
    let stop = agent.resume(journal).with_answer(Answer::Once)?.finish().await?;
    println!("{} after {} (scripted model)", stop.reason, stop.usage);
    Ok(())
}
