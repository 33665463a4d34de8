//! One entry of what the model sees.

use serde::{Deserialize, Serialize};

use crate::outline::Part;
use crate::{Block, Image, Observation, Reply, is_default};

/// One entry of a [`Context`](crate::Context). No kind will be added, since a model could not pass one over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Message {
    /// The user's own words.
    User {
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        images: Vec<Image>,
    },
    /// Words of the harness, which go to the provider in the user's role.
    Notice { text: String },
    /// A reply with one observation for each of its calls, in order. They are one message so that
    /// nothing can part them.
    Step { step: u32, reply: Reply, observations: Vec<Observation> },
}

impl Message {
    /// Something that the user said.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: vec![] }
    }

    /// Something that a model answered.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Step { step: 0, reply: Reply::new(vec![Block::text(text)]), observations: vec![] }
    }

    pub(crate) fn has_observations(&self) -> bool {
        matches!(self, Self::Step { observations, .. } if !observations.is_empty())
    }

    pub(crate) fn part(&self) -> Part {
        match self {
            Self::User { text, images } => Part::user(text, images),
            Self::Notice { .. } => Part::Notice,
            Self::Step { step, .. } => Part::Step(*step),
        }
    }
}
