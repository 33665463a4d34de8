//! A request as it arrived, and as all three protocols agree on it.

use serde_json::Value;

/// The wire protocols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    /// `/chat/completions`
    #[default]
    Chat,
    /// `/responses`
    Responses,
    /// `/v1/messages`
    Messages,
}

/// One request.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Its place among the valid requests, from 0.
    pub index: usize,
    /// Its protocol.
    pub protocol: Protocol,
    /// The URL's path and query.
    pub path: String,
    /// The body, parsed.
    pub body: Value,
    /// The body as it came.
    pub raw: Vec<u8>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) tools: Vec<(String, Value)>,
}

/// A piece of the conversation.
#[derive(Clone, Debug)]
pub(crate) enum Entry {
    System(String),
    User(String),
    Assistant { text: String, calls: Vec<String> },
    Result { id: String, text: String },
}

impl Entry {
    fn text(&self) -> &str {
        match self {
            Self::System(text) | Self::User(text) => text,
            Self::Assistant { text, .. } | Self::Result { text, .. } => text,
        }
    }
}

impl Request {
    /// The value of a header, whose name is given in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The system prompt, or "".
    pub fn system(&self) -> &str {
        self.texts(|entry| matches!(entry, Entry::System(_))).first().copied().unwrap_or_default()
    }

    /// The texts in the user's role, notices included.
    pub fn user_texts(&self) -> Vec<&str> {
        self.texts(|entry| matches!(entry, Entry::User(_)))
    }

    /// The text of each tool result so far.
    pub fn results(&self) -> Vec<&str> {
        self.texts(|entry| matches!(entry, Entry::Result { .. }))
    }

    /// How many replies of the model the conversation holds.
    pub fn replies(&self) -> usize {
        self.texts(|entry| matches!(entry, Entry::Assistant { .. })).len()
    }

    /// The text of the last message, whatever its role.
    pub fn last_text(&self) -> &str {
        self.entries.last().map_or("", Entry::text)
    }

    /// The text of all messages, a line break between them.
    pub fn text(&self) -> String {
        self.texts(|_| true).join("\n")
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The output cap.
    pub fn max_output(&self) -> Option<u64> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        names.iter().find_map(|name| self.body[name].as_u64())
    }

    /// Its size for this provider: a token per four bytes of body.
    pub fn tokens(&self) -> u64 {
        self.raw.len() as u64 / 4
    }

    /// Whether this has the tools and system prompt of `earlier` and begins with its messages, byte
    /// for byte. Cache marks are left aside.
    pub fn extends(&self, earlier: &Self) -> bool {
        let text = |request: &Self, key: &str| unmarked(&request.body[key]);
        let history = if self.protocol == Protocol::Responses { "input" } else { "messages" };
        ["tools", "system", "instructions"].iter().all(|key| text(self, key) == text(earlier, key))
            && text(self, history).starts_with(text(earlier, history).trim_end_matches(']'))
    }

    fn texts(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<&str> {
        self.entries.iter().filter(|entry| wanted(entry)).map(Entry::text).collect()
    }
}

/// The elements of an array; nothing for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string; "" for any other value.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of a message's content, which is a string or a list of parts.
pub(crate) fn text_of(content: &Value) -> String {
    let parts = items(content).iter().map(|part| string(&part["text"]));
    parts.chain(content.as_str()).collect()
}

/// `value` as JSON text, without cache marks.
pub(crate) fn unmarked(value: &Value) -> String {
    value.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}
