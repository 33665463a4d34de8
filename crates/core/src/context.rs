//! What the model sees: a fold over the journal that makes no decisions.

use std::any::Any;

use serde::Serialize;

use crate::bookmark::Bookmark;
use crate::memo::Memo;
use crate::outline::{Part, replace_steps};
use crate::skills::Skills;
use crate::{CallId, Event, Message, Observation, Purpose, Setup, ToolSpec};

/// A provider-neutral request. Between compactions it only grows at its end.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Context {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    #[serde(skip)]
    rewritten: usize,
    /// With these two, a step hashes and encodes only what it added.
    #[serde(skip)]
    hashed: Memo<blake3::Hash>,
    #[serde(skip)]
    encoded: Memo<Box<dyn Any + Send>>,
    #[serde(skip)]
    pub(crate) skills: Skills,
    #[serde(skip)]
    bookmark: Bookmark<Message>,
}

impl Context {
    /// A context made by hand, not from a journal.
    pub fn new(system: impl Into<String>, tools: Vec<ToolSpec>, messages: Vec<Message>) -> Self {
        Self { system: system.into(), tools, messages, ..Self::default() }
    }

    /// A context of one user message, with no system prompt and no tools.
    pub fn from_prompt(prompt: impl Into<String>) -> Self {
        Self::new("", vec![], vec![Message::user(prompt)])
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
        let start = || (0, chain(None, &(&self.system, &self.tools)));
        let (done, hash) = self.hashed.take().unwrap_or_else(start);
        let hash = self.messages[done..].iter().fold(hash, |hash, next| chain(Some(hash), next));
        self.hashed.keep(self.messages.len(), hash);
        hash.to_hex()[..32].to_owned()
    }

    /// Keeps a model's own form of the context, to be added to at the next step.
    #[doc(hidden)]
    pub fn keep_encoded<T: Any + Send>(&self, encoded: T) {
        self.encoded.keep(self.messages.len(), Box::new(encoded));
    }

    /// What was kept, if it is a `T` and the context has only grown at its end since.
    #[doc(hidden)]
    pub fn take_encoded<T: Any>(&self) -> Option<T> {
        self.encoded.take()?.1.downcast().ok().map(|encoded| *encoded)
    }

    /// Folds in the next event.
    pub fn apply(&mut self, event: &Event) {
        if let Event::Started { setup, .. } | Event::Configured { setup } = event {
            self.configure(setup);
        }
        if let Event::Started { earlier, .. } = event {
            self.messages.extend_from_slice(earlier);
        }
        let notice = |text: &str| Message::Notice { text: text.into() };
        self.bookmark.apply(event, &mut self.messages, notice);
        self.messages.extend(event.notice().map(notice));
        match event {
            Event::Started { task: text, images, .. } | Event::User { text, images } => {
                self.messages.push(Message::User { text: text.clone(), images: images.clone() });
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
                self.skills.see(*call, observation);
                if let Some(seen) = self.observation(*call) {
                    *seen = Observation::new(observation.text.clone());
                    seen.error = observation.error;
                    seen.images.clone_from(&observation.images);
                    seen.facts.clone_from(&observation.facts);
                }
            }
            Event::AttemptFailed { .. } => self.mark_rewritten(),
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

    pub(crate) fn extend(&mut self, messages: Vec<Message>) {
        self.messages.extend(messages);
    }

    fn configure(&mut self, setup: &Setup) {
        let tools = setup.sent_tools();
        if self.system != setup.system || self.tools != tools {
            self.system.clone_from(&setup.system);
            self.tools = tools;
            self.mark_rewritten();
        }
    }

    fn mark_rewritten(&mut self) {
        self.rewritten = self.messages.len();
        (self.hashed, self.encoded) = Default::default();
    }

    /// The observation of `call`, which is about to change.
    fn observation(&mut self, call: CallId) -> Option<&mut Observation> {
        let place = self.messages.iter().rposition(|it| it.part() == Part::Step(call.step))?;
        self.hashed.forget_from(place);
        self.encoded.forget_from(place);
        let Message::Step { observations, .. } = &mut self.messages[place] else { return None };
        observations.get_mut((call.index as usize).checked_sub(1)?)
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
}

fn chain(before: Option<blake3::Hash>, next: &impl Serialize) -> blake3::Hash {
    let mut bytes = before.map_or_else(Vec::new, |hash| hash.as_bytes().to_vec());
    serde_json::to_writer(&mut bytes, next).expect("a context holds only what JSON can");
    blake3::hash(&bytes)
}
