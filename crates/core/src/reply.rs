//! What a model says in one turn, in a form that fits every provider.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Usage, is_default};

/// One reply of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// Its parts, in the order in which they came.
    pub blocks: Vec<Block>,
    /// How it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: Finish,
    /// The [`ModelInfo::name`](crate::ModelInfo::name) of its author, which alone can read its
    /// opaque data. The runtime fills this in.
    pub model: String,
    /// What it took. Left at zero, the runtime estimates it.
    pub usage: Usage,
}

impl Reply {
    /// A complete reply made of `blocks`.
    pub fn new(blocks: Vec<Block>) -> Self {
        Self { blocks, ..Self::default() }
    }

    /// The visible text, without reasoning.
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } if !text.trim().is_empty() => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Whether it enters the context. Providers reject a history with an empty message in it.
    pub(crate) fn is_kept(&self) -> bool {
        let discarded = matches!(self.finish, Finish::Refused(_) | Finish::Looping);
        !discarded && (self.calls().next().is_some() || !self.text().is_empty())
    }
}

/// A part of a reply. `opaque` is the provider's own data, such as a signature, kept untouched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described above")]
pub enum Block {
    /// Text for the user: the answer, or a remark beside tool calls.
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Value>,
    },
    /// The model's thinking. Without `opaque` it is only shown, and never sent back.
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Value>,
    },
    /// A request to run a tool.
    Call(ToolCall),
}

impl Block {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), opaque: None }
    }

    /// A tool call without an id of the provider's.
    pub fn call(name: impl Into<String>, args: Value) -> Self {
        Self::Call(ToolCall { name: name.into(), args, ..ToolCall::default() })
    }
}

/// A model's request to run a tool. It does nothing by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id. It may be empty or repeated; see [`CallId`](crate::CallId).
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments; `{}` when they could not be read.
    pub args: Value,
    /// What is wrong with it, for the model. Such a call is answered and never run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defect: Option<String>,
    /// The provider's own data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

/// How a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// The model said all that it meant to.
    #[default]
    Complete,
    /// The output cap cut it off.
    Truncated,
    /// The provider wants the conversation sent again as it stands, to go on.
    Paused,
    /// The provider refused, with this explanation.
    Refused(String),
    /// It did not follow the protocol; this tells the model how.
    Unreadable(String),
    /// It repeated itself without end, and was cut.
    Looping,
}
