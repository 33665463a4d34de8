//! What the model sees: a fold over the journal that makes no decisions.

use serde::Serialize;

use crate::{CallId, Event, Image, Observation, Purpose, Reply, Setup, ToolSpec, is_default};

/// A provider-neutral request. Between compactions it only grows at its end.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Context {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    #[serde(skip)]
    rewritten: usize,
    /// How many messages the last request held, and its digest, so that a step hashes only its own.
    #[serde(skip)]
    sent: Option<(usize, blake3::Hash)>,
}

/// One entry of a [`Context`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Message {
    /// The user's own words.
    User {
        text: String,
        #[serde(skip_serializing_if = "is_default")]
        images: Vec<Image>,
    },
    /// Words of the harness, which go to the provider in the user's role.
    Notice { text: String },
    /// A reply with one observation for each of its calls, in order. They are one message so that
    /// nothing can part them.
    Step { step: u32, reply: Reply, observations: Vec<Observation> },
}

impl Context {
    /// A context made by hand, not from a journal.
    pub fn new(system: impl Into<String>, tools: Vec<ToolSpec>, messages: Vec<Message>) -> Self {
        Self { system: system.into(), tools, messages, ..Self::default() }
    }

    /// A context of one user message, with no system prompt and no tools.
    pub fn from_prompt(prompt: impl Into<String>) -> Self {
        Self::new("", vec![], vec![Message::User { text: prompt.into(), images: vec![] }])
    }

    /// The system prompt. It may be empty.
    pub fn system(&self) -> &str {
        &self.system
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// The conversation.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How many leading messages date from before the last compaction or change of settings.
    /// Reasoning that a provider binds to all that precedes it is void in those.
    pub fn rewritten(&self) -> usize {
        self.rewritten
    }

    /// The user's latest message.
    pub fn request(&self) -> &str {
        let mut texts = self.messages.iter().rev().filter_map(|message| match message {
            Message::User { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.next().unwrap_or_default()
    }

    /// A hash of everything in the context.
    pub fn digest(&self) -> String {
        self.hash().to_hex()[..32].to_owned()
    }

    /// Folds in the next event.
    pub fn apply(&mut self, event: &Event) {
        if let Event::Started { setup, .. } | Event::Configured { setup } = event {
            self.configure(setup);
        }
        match event {
            Event::Started { task: text, images, .. } | Event::User { text, images } => {
                self.messages.push(Message::User { text: text.clone(), images: images.clone() });
            }
            Event::Notice { text, .. } | Event::Verified { rejection: Some(text), .. } => {
                self.messages.push(Message::Notice { text: text.clone() });
            }
            Event::Requested { prompt: None, .. } => {
                self.sent = Some((self.messages.len(), self.hash()));
            }
            Event::Replied { purpose: Purpose::Step, step, reply } if reply.is_kept() => {
                let observations = vec![Observation::default(); reply.calls().count()];
                self.messages.push(Message::Step {
                    step: *step,
                    reply: reply.clone(),
                    observations,
                });
            }
            Event::Observed { call, observation, .. } => {
                if let Some(seen) = self.observation(*call) {
                    *seen = Observation::new(observation.text.clone());
                    seen.error = observation.error;
                    seen.images.clone_from(&observation.images);
                }
            }
            Event::Condensed { call, text } => self.replace(*call, text),
            Event::Compacted { through, summary, stubs } => {
                stubs.iter().for_each(|(call, stub)| self.replace(*call, stub));
                if let Some(summary) = summary {
                    self.summarise(*through, summary);
                }
                self.mark_rewritten();
            }
            _ => {}
        }
    }

    fn configure(&mut self, setup: &Setup) {
        if self.system != setup.system || self.tools != setup.tools {
            self.system.clone_from(&setup.system);
            self.tools.clone_from(&setup.tools);
            self.mark_rewritten();
        }
    }

    fn mark_rewritten(&mut self) {
        self.rewritten = self.messages.len();
        self.sent = None;
    }

    fn observation(&mut self, call: CallId) -> Option<&mut Observation> {
        let mut steps = self.messages.iter_mut().rev().filter_map(|message| match message {
            Message::Step { step, observations, .. } if *step == call.step => Some(observations),
            _ => None,
        });
        steps.next()?.get_mut((call.index as usize).checked_sub(1)?)
    }

    fn replace(&mut self, call: CallId, text: &str) {
        if let Some(seen) = self.observation(call) {
            seen.text = text.to_owned();
            seen.images.clear();
        }
    }

    fn summarise(&mut self, through: u32, summary: &str) {
        let summary = Message::Notice { text: summary.to_owned() };
        replace_steps(&mut self.messages, through, summary, Message::part);
    }

    fn hash(&self) -> blake3::Hash {
        let (done, start) =
            self.sent.unwrap_or_else(|| (0, chain(None, &(&self.system, &self.tools))));
        self.messages[done..].iter().fold(start, |hash, message| chain(Some(hash), message))
    }
}

fn chain(before: Option<blake3::Hash>, next: &impl Serialize) -> blake3::Hash {
    let mut bytes = before.map_or_else(Vec::new, |hash| hash.as_bytes().to_vec());
    serde_json::to_writer(&mut bytes, next).expect("a context holds only what JSON can");
    blake3::hash(&bytes)
}

/// What compaction must know about a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub(crate) enum Part {
    User { is_short: bool },
    Notice,
    Step(u32),
}

impl Part {
    pub(crate) fn user(text: &str, images: &[Image]) -> Self {
        Self::User { is_short: text.len() <= 1000 && images.is_empty() }
    }
}

impl Message {
    pub(crate) fn part(&self) -> Part {
        match self {
            Self::User { text, images } => Part::user(text, images),
            Self::Notice { .. } => Part::Notice,
            Self::Step { step, .. } => Part::Step(*step),
        }
    }
}

/// How many leading messages a summary of the steps up to `through` covers. That includes any
/// message that got no step and was followed by another, such as one that was too long to send.
pub(crate) fn covered<T>(messages: &[T], through: u32, part: impl Fn(&T) -> Part) -> usize {
    let before_later_steps = messages
        .iter()
        .map(part)
        .take_while(|part| !matches!(part, Part::Step(step) if *step > through));
    let ends = before_later_steps.enumerate().filter_map(|(at, part)| match part {
        Part::Step(_) => Some(at + 1),
        Part::User { .. } => Some(at),
        Part::Notice => None,
    });
    ends.last().unwrap_or(0)
}

/// The places of the user's first and latest messages, and of the short ones among the three
/// before the latest: a follow-up such as "go on" means nothing without the request before it.
pub(crate) fn pinned<T>(messages: &[T], part: impl Fn(&T) -> Part) -> Vec<usize> {
    let users = messages.iter().enumerate().filter_map(|(at, message)| match part(message) {
        Part::User { is_short } => Some((at, is_short)),
        _ => None,
    });
    let users: Vec<(usize, bool)> = users.collect();
    let kept = users.iter().rev().enumerate().filter(|(back, (_, is_short))| {
        *back == 0 || *back == users.len() - 1 || (*back <= 3 && *is_short)
    });
    kept.map(|(_, (at, _))| *at).collect()
}

/// Puts `summary` in the place of everything up to step `through` that is not [`pinned`].
pub(crate) fn replace_steps<T>(
    messages: &mut Vec<T>,
    through: u32,
    summary: T,
    part: impl Fn(&T) -> Part,
) {
    let pinned = pinned(messages, &part);
    let recent = messages.split_off(covered(messages, through, &part));
    let old = std::mem::take(messages).into_iter().enumerate();
    let kept = old.filter(|(at, _)| pinned.contains(at)).map(|(_, message)| message);
    *messages = kept.chain([summary]).chain(recent).collect();
}
