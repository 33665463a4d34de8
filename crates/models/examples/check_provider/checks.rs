//! Six things that a run relies on, each tried against a real provider.

use serde_json::json;
use windlass_core::{
    Access, Block, Context, Fault, Image, Message, ModelError, Money, Observation, Reply, ToolSpec,
};
use windlass_models::{BuildError, Hosted, HostedBuilder, Providers, Reasoning};
use windlass_runtime::{Model, Progress, Request};

/// 64 by 64 pixels of green.
const PICTURE: &str = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEUAwABsgOqUAAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC";
const OUTPUT_CAP: u64 = 4096;
/// Providers cache no prompt of under 1,024 to 4,096 tokens.
const CACHED_WORDS: usize = 5000;

type Verdict = Result<(), String>;

/// A model, and what has been spent on it.
struct Checker {
    model: Hosted,
    costs: Vec<Money>,
}

/// Gives `report` a line for each check, and returns whether all passed.
pub(crate) async fn run(
    builder: impl Fn() -> HostedBuilder,
    mut report: impl FnMut(String),
) -> Result<bool, BuildError> {
    let checker = |model| Checker { model, costs: vec![] };
    let mut plain = checker(builder().build()?.discover(true).await);
    let mut thinking = checker(builder().reasoning(Reasoning::High).build()?);
    plain.model.warnings().into_iter().for_each(&mut report);
    let name = plain.model.info().name;
    let listed = Providers::default().models().into_iter().find(|listing| listing.name == name);
    let listed = listed.map(|listing| listing.model).unwrap_or_default();
    let mut passed = true;
    let mut tell = |check: &str, verdict: Option<Verdict>| {
        passed &= !matches!(verdict, Some(Err(_)));
        report(match verdict {
            Some(Ok(())) => format!("ok       {check}"),
            Some(Err(why)) => format!("FAILED   {check}: {why}"),
            None => format!("skipped  {check}: the catalogue says that this model lacks it"),
        });
    };
    tell("a call", Some(plain.look_up(&["alder"]).await.map(drop)));
    tell("parallel calls", Some(plain.look_up(&["alder", "birch"]).await.map(drop)));
    let sees = listed.images != Some(false);
    tell("a picture", if sees { Some(plain.picture().await) } else { None });
    let reasons = listed.reasoning.is_none_or(|controls| !controls.is_empty());
    tell("reasoning", if reasons { Some(thinking.reasoning().await) } else { None });
    tell("caching", Some(plain.caching().await));
    tell("an overflow", Some(plain.overflow().await));
    report(format!("spent {}", plain.costs.into_iter().chain(thinking.costs).sum::<Money>()));
    Ok(passed)
}

fn user(text: impl Into<String>) -> Message {
    Message::User { text: text.into(), images: vec![] }
}

fn require(holds: bool, otherwise: String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn said(error: ModelError) -> String {
    error.message
}

/// Text in which each word is at least one token.
fn filler(words: usize) -> String {
    let trees = ["oak ", "elm ", "ash ", "fir ", "yew ", "pine ", "beech "];
    trees.into_iter().cycle().take(words).collect()
}

impl Checker {
    async fn ask(&mut self, system: &str, messages: &[Message]) -> Result<Reply, ModelError> {
        let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}});
        let tool = ToolSpec::new("look_up", "Gives a word's code.", schema, Access::Read);
        let context = Context::new(system, vec![tool], messages.to_vec());
        let reply =
            self.model.reply(Request::new(&context, OUTPUT_CAP), &Progress::default()).await?;
        self.costs.extend(reply.usage.cost(self.model.info().price));
        Ok(reply)
    }

    async fn look_up(&mut self, words: &[&str]) -> Result<Reply, String> {
        let task = format!("Look up {}, all at once, and tell me each code.", words.join(" and "));
        self.call_and_answer(task, words.len()).await
    }

    /// Expects `count` calls in one reply, and then their results in the answer. Returns that reply.
    async fn call_and_answer(&mut self, task: String, count: usize) -> Result<Reply, String> {
        let mut messages = vec![user(task)];
        let reply = self.ask("Be brief.", &messages).await.map_err(said)?;
        let made = reply.calls().filter(|call| call.args["word"].is_string()).count();
        require(made == count, format!("{made} sound calls, not {count}: {}", reply.text()))?;
        let codes: Vec<_> = (0..reply.calls().count()).map(|at| format!("K{at}Q7")).collect();
        let observations = codes.iter().map(Observation::new).collect();
        messages.push(Message::Step { step: 1, reply: reply.clone(), observations });
        let answer = self.ask("Be brief.", &messages).await.map_err(said)?.text();
        require(codes.iter().all(|code| answer.contains(code)), format!("it answered {answer:?}"))?;
        Ok(reply)
    }

    async fn picture(&mut self) -> Verdict {
        let (text, images) =
            ("Name this colour in English.".into(), vec![Image::new("image/png", PICTURE)]);
        let answer =
            self.ask("Be brief.", &[Message::User { text, images }]).await.map_err(said)?.text();
        require(answer.to_lowercase().contains("green"), format!("it answered {answer:?}"))
    }

    /// The second request sends the reasoning back, which is where providers are strict.
    async fn reasoning(&mut self) -> Verdict {
        let task = "Work out how many primes lie between 120 and 160. Look up that number, as an \
            English word, and tell me its code.";
        let reply = self.call_and_answer(task.into(), 1).await?;
        let shown = reply.blocks.iter().any(|block| matches!(block, Block::Reasoning { .. }));
        require(
            shown || reply.usage.reasoning_tokens > 0,
            "no reasoning came or was counted".into(),
        )
    }

    /// A cache may take a moment to fill, so it gets two chances.
    async fn caching(&mut self) -> Verdict {
        let system = format!("Be brief. Ignore this: {}", filler(CACHED_WORDS));
        for _ in 0..3 {
            if self.ask(&system, &[user("Say ok.")]).await.map_err(said)?.usage.cached_tokens > 0 {
                return Ok(());
            }
        }
        Err("three equal requests read nothing from a cache".into())
    }

    /// Providers do not charge for a request that they refuse.
    async fn overflow(&mut self) -> Verdict {
        let words = self.model.info().context_window as usize * 3 / 2;
        match self.ask("Be brief.", &[user(filler(words))]).await {
            Ok(_) => Err(format!("it took {words} words, so its window is not what is listed")),
            Err(error) => require(
                error.fault == Fault::Overflow,
                format!("taken for {:?}: {error}", error.fault),
            ),
        }
    }
}
