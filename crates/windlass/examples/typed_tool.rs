//! A tool made from a struct and an async function, and an answer of a given type.
//!
//! The model is scripted, so this runs with no key. Put a `Hosted` one in its place for a real answer.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use windlass::{Access, Agent, ErrorCode, FnTool, Scripted, ToolError, parse_answer};

#[derive(Deserialize, JsonSchema)]
struct Place {
    /// The city's name, in English.
    city: String,
}

#[derive(Deserialize, JsonSchema)]
struct Advice {
    celsius: i32,
    wear: Vec<String>,
}

async fn weather(Place { city }: Place) -> Result<&'static str, ToolError> {
    match city.as_str() {
        "Hangzhou" => Ok("6 °C, light rain, wind 4 m/s"),
        _ => Err(ToolError::new(ErrorCode::ToolFailed, "no station there; only Hangzhou has one")),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Scripted::new()
        .call("weather", json!({"city": "Hangzhou"}))
        .answer(r#"{"celsius": 6, "wear": ["a warm coat", "waterproof shoes"]}"#);
    let agent = Agent::builder(model)
        .tool(FnTool::new("weather", "Today's weather in a city.", weather).access(Access::Read))
        .typed_answer::<Advice>()
        .build()?;
    let stop = agent.run("Today's weather in Hangzhou, and what to wear").await?;
    let advice: Advice = parse_answer(&stop)?;
    println!("{} °C: wear {} (scripted model)", advice.celsius, advice.wear.join(" and "));
    Ok(())
}
