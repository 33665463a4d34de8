//! The context as any provider will take it, whoever wrote it: valid ids and names, no blank text,
//! one result for each call, and no private data of another model.
//!
//! Each entry depends only on those before it, so a longer context gives a longer list with the
//! same start. Entries borrow their text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;
use std::sync::LazyLock;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use windlass_core::{Block, Context, Image, Message, Observation, Reply};

use crate::Api;
use crate::repair::Repairs;

static NO_ARGUMENTS: LazyLock<Value> = LazyLock::new(|| json!({}));

pub(crate) enum Entry<'a> {
    User(Content<'a>),
    Step(Vec<Part<'a>>),
}

/// What the user or a tool said. The text is never blank.
pub(crate) struct Content<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) images: Vec<&'a Image>,
}

pub(crate) enum Part<'a> {
    Text { text: &'a str, opaque: Option<&'a Value> },
    Reasoning { text: &'a str, opaque: &'a Value },
    Call(Call<'a>),
}

pub(crate) struct Call<'a> {
    pub(crate) id: Cow<'a, str>,
    pub(crate) name: Cow<'a, str>,
    pub(crate) args: &'a Value,
    pub(crate) opaque: Option<&'a Value>,
    pub(crate) result: Content<'a>,
    pub(crate) failed: bool,
}

pub(crate) fn calls<'a>(parts: &'a [Part<'a>]) -> impl Iterator<Item = &'a Call<'a>> {
    parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
}

/// Who is to read the history.
pub(crate) struct Recipient<'a> {
    pub(crate) model: &'a str,
    pub(crate) api: Api,
    pub(crate) takes_images: bool,
    pub(crate) repairs: &'a Repairs,
}

impl Recipient<'_> {
    pub(crate) fn entries<'a>(&self, context: &'a Context) -> Vec<Entry<'a>> {
        let mut ids = HashSet::new();
        let entries = context.messages().iter().enumerate().map(|(at, message)| match message {
            Message::User { text, images } => Entry::User(self.content(text, images)),
            Message::Notice { text } => Entry::User(self.content(text, &[])),
            Message::Step { step, reply, observations } => {
                // Anthropic binds thinking to everything before it.
                let void = self.api == Api::Messages && at < context.rewritten();
                let private = reply.model == self.model && !void && !self.repairs.refuses(reply);
                Entry::Step(self.parts(*step, reply, observations, private, &mut ids))
            }
        });
        let says_something = |entry: &Entry<'_>| match entry {
            Entry::User(_) => true,
            Entry::Step(parts) => parts.iter().any(|part| !matches!(part, Part::Reasoning { .. })),
        };
        entries.filter(says_something).collect()
    }

    fn parts<'a>(
        &self,
        step: u32,
        reply: &'a Reply,
        observations: &'a [Observation],
        private: bool,
        ids: &mut HashSet<Cow<'a, str>>,
    ) -> Vec<Part<'a>> {
        let own = |opaque: &'a Option<Value>| opaque.as_ref().filter(|_| private);
        let mut observations = observations.iter();
        let parts = reply.blocks.iter().filter_map(|block| match block {
            Block::Text { text, opaque } if !text.trim().is_empty() => {
                Some(Part::Text { text, opaque: own(opaque) })
            }
            Block::Reasoning { text, opaque } => {
                Some(Part::Reasoning { text, opaque: own(opaque)? })
            }
            Block::Call(call) => {
                let seen = observations.next();
                Some(Part::Call(Call {
                    id: self.id(&call.id, reply, step, ids),
                    name: wire_name(&call.name),
                    args: if call.args.is_object() { &call.args } else { &NO_ARGUMENTS },
                    opaque: own(&call.opaque),
                    result: seen.map_or_else(
                        || self.content("", &[]),
                        |seen| self.content(&seen.text, &seen.images),
                    ),
                    failed: seen.is_some_and(|seen| seen.error.is_some()),
                }))
            }
            _ => None,
        });
        parts.collect()
    }

    /// A model gets its own ids back, since some do worse without them. Any other id is replaced
    /// by nine letters and digits, which even the strictest provider takes.
    fn id<'a>(
        &self,
        id: &'a str,
        reply: &Reply,
        step: u32,
        used: &mut HashSet<Cow<'a, str>>,
    ) -> Cow<'a, str> {
        let fits = if self.api == Api::Chat { !id.is_empty() } else { is_plain(id) };
        let own = (fits && reply.model == self.model).then_some(Cow::Borrowed(id));
        let made = (u64::from(step) << 8..).map(|number| format!("w{number:08x}").into());
        own.into_iter().chain(made).find(|id| used.insert(id.clone())).unwrap_or_default()
    }

    fn content<'a>(&self, text: &'a str, images: &'a [Image]) -> Content<'a> {
        let taken = |image: &&Image| self.takes_images && !self.repairs.refuses_image(image);
        let kept: Vec<_> = images.iter().filter(taken).collect();
        let text = if text.trim().is_empty() { "(no text)" } else { text };
        let text = match kept.len() == images.len() {
            true => text.into(),
            false => format!("{text}\n{}", include_str!("prompts/no_image.txt").trim_end()).into(),
        };
        Content { text, images: kept }
    }
}

fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(is_plain_char)
}

fn is_plain_char(char: char) -> bool {
    char.is_ascii_alphanumeric() || matches!(char, '_' | '-')
}

/// A tool's name in a form that every provider takes. Models also call names that no tool has.
pub(crate) fn wire_name(name: &str) -> Cow<'_, str> {
    if is_plain(name) && name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return name.into();
    }
    let stem: String =
        name.chars().map(|c| if is_plain_char(c) { c } else { '_' }).take(48).collect();
    format!("t_{stem}_{}", &blake3::hash(name.as_bytes()).to_hex()[..12]).into()
}

/// Writes a value as a JSON string, without building that string first.
pub(crate) fn as_string<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

/// An image as a `data:` URL.
pub(crate) struct DataUrl<'a>(pub(crate) &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.data))
    }
}
