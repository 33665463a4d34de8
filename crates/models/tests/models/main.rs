//! The providers against the strict scripted one, over real connections on loopback.
#![allow(clippy::unwrap_used)]

mod broken;
mod catalogue;
mod config;
mod conversation;
mod faults;
mod history;
mod live_check;
mod repairs;
mod tools;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_core::{Access, Context, Image, Message, ModelError, Observation, Reply, ToolSpec};
use windlass_fake::{Fake, Turn};
use windlass_models::{Hosted, HostedBuilder, Providers};
use windlass_runtime::{Delta, Model, Progress, Request};

const CHAT: &str = "compatible/scripted";
const RESPONSES: &str = "openai/scripted";
const MESSAGES: &str = "anthropic/scripted";
const ALL: [&str; 3] = [CHAT, RESPONSES, MESSAGES];
const KEY: &str = "dummy-key-123";
const CAP: u64 = 8192;

fn builder(name: &str, fake: &Fake) -> HostedBuilder {
    Hosted::builder(name).environment([]).api_key(KEY).base_url(fake.url())
}

fn providers(config: &str) -> Providers {
    let mut config: toml::Table = config.parse().unwrap();
    let mut table = |name| config.remove(name).unwrap_or(toml::Table::new().into());
    Providers::new(table("providers").try_into().unwrap(), table("models").try_into().unwrap())
}

fn picture() -> Image {
    Image::new("image/png", "UElDVFVSRQ==")
}

fn sse(events: &[Value]) -> Turn {
    Turn::sse(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

/// A conversation in which every call is answered at once.
struct Talk {
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    deltas: Arc<Mutex<Vec<Delta>>>,
}

impl Talk {
    fn new() -> Self {
        let properties = json!({"p": {"type": "string"}, "n": {"type": "integer"}});
        let schema = json!({"type": "object", "properties": properties});
        Self {
            tools: vec![ToolSpec::new("read", "Reads.", schema, Access::Read)],
            messages: vec![Message::User { text: "看看 a".into(), images: vec![] }],
            deltas: Arc::default(),
        }
    }

    fn push(&mut self, reply: Reply) {
        let observations = reply.calls().map(|call| Observation::new(format!("saw {}", call.args)));
        let (step, observations) = (self.messages.len() as u32, observations.collect());
        self.messages.push(Message::Step { step, reply, observations });
    }

    fn last_observation(&mut self) -> &mut Observation {
        let Some(Message::Step { observations, .. }) = self.messages.last_mut() else { panic!() };
        observations.last_mut().unwrap()
    }

    fn notice(&mut self, text: &str) {
        self.messages.push(Message::Notice { text: text.into() });
    }

    async fn step(&mut self, model: &Hosted) -> Result<Reply, ModelError> {
        let context = Context::new("Be brief.", self.tools.clone(), self.messages.clone());
        let deltas = self.deltas.clone();
        let progress = Progress::new(move |delta| deltas.lock().unwrap().push(delta));
        let reply = model.reply(Request::new(&context, CAP), &progress).await?;
        self.push(reply.clone());
        Ok(reply)
    }

    /// Takes one step that `turn` answers.
    async fn meet(&mut self, name: &str, turn: Turn) -> Result<Reply, ModelError> {
        let fake = Fake::script([turn]);
        self.step(&builder(name, &fake).build().unwrap()).await
    }

    /// The request that the model called `name` gets for the next step.
    async fn sent(
        &mut self,
        name: &str,
        with: impl Fn(HostedBuilder) -> HostedBuilder,
    ) -> windlass_fake::Request {
        let fake = Fake::script([Turn::answer("ok")]);
        self.step(&with(builder(name, &fake)).build().unwrap()).await.unwrap();
        self.messages.pop();
        fake.requests().remove(0)
    }

    async fn body(&mut self, name: &str) -> Value {
        self.sent(name, |builder| builder).await.body
    }

    fn statuses(&self) -> Vec<String> {
        let status =
            |delta: &Delta| if let Delta::Status(line) = delta { Some(line.clone()) } else { None };
        self.deltas.lock().unwrap().iter().filter_map(status).collect()
    }
}

fn read(path: &str) -> Turn {
    Turn::call("read", json!({"p": path}))
}
