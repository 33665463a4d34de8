//! Prints requests of all three protocols, each with the events that the scripted provider answers
//! it with, as JSON lines. `scripts/check_sdk_types.py` checks them against the official SDKs.

use std::error::Error;

use serde_json::json;
use windlass_core::{Access, Context, ErrorCode, Image, Message, Observation, ToolSpec};
use windlass_fake::{Fake, Turn};
use windlass_models::{Hosted, Reasoning};
use windlass_runtime::{Model, Progress, Request};

const MODELS: [&str; 5] = [
    "compatible/scripted",
    "openai-chat/gpt-5",
    "openai/gpt-5.4",
    "anthropic/claude-haiku-4-5",
    "anthropic/claude-fable-5",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let picture = || Image::new("image/png", "AAAA");
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let tools = vec![ToolSpec::new("read", "Reads a file.", schema, Access::Read)];
    let read = || Turn::call("read", json!({"path": "a"}));
    let turns = [
        read().and_call("read", json!({})).saying("Looking.").thinking("Two files.").cached(9),
        read().saying("Once more."),
        Turn::call_raw("read", "{\"pa").truncated(),
        Turn::answer("Done.").thinking("Enough."),
    ];
    for level in [None, Some(Reasoning::Off), Some(Reasoning::High)] {
        // One history passes through all the models, so each also gets the replies of the others.
        let mut messages = Vec::new();
        for name in MODELS {
            let fake = Fake::script(turns.clone());
            let builder =
                Hosted::builder(name).environment([]).api_key("dummy").base_url(fake.url());
            let model = level.into_iter().fold(builder, |it, level| it.reasoning(level)).build()?;
            messages.push(Message::User { text: "Look.".into(), images: vec![picture()] });
            for number in 1..=turns.len() {
                let context = Context::new("Be brief.", tools.clone(), messages.clone());
                let mut request = Request::new(&context, 8192);
                request.must_answer = number == turns.len();
                let reply = model.reply(request, &Progress::default()).await?;
                let mut seen = Observation::new("a picture");
                seen.images.push(picture());
                let both = [seen, Observation::error(ErrorCode::Denied, "no")];
                let observations = both.into_iter().take(reply.calls().count()).collect();
                messages.push(Message::Step { step: messages.len() as u32, reply, observations });
            }
            for (request, turn) in fake.requests().iter().zip(&turns) {
                let (protocol, events) = (format!("{:?}", request.protocol), turn.events(request));
                println!(
                    "{}",
                    json!({"protocol": protocol, "request": request.body, "events": events})
                );
            }
        }
    }
    Ok(())
}
