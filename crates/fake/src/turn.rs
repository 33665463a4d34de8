//! What the provider does with one request.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Request;

/// One scripted response.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    /// Names, with arguments as JSON text.
    pub(crate) calls: Vec<(String, String)>,
    pub(crate) truncated: bool,
    pub(crate) reason: Option<String>,
    usage: Option<(u64, u64)>,
    cached: u64,
    no_usage: bool,
    pub(crate) delay: Duration,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) raw: Option<(u16, Vec<u8>)>,
    pub(crate) end: End,
}

/// What becomes of the stream.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum End {
    #[default]
    Clean,
    Cut,
    Silent,
    /// Sends only keep-alives, after a finished reply or in place of its end.
    Pings {
        finished: bool,
    },
    Endless,
    HangUp,
}

impl Turn {
    /// Text with no tool call.
    pub fn answer(text: impl Into<String>) -> Self {
        Self::default().saying(text)
    }

    /// One tool call.
    pub fn call(name: &str, args: Value) -> Self {
        Self::default().and_call(name, args)
    }

    /// One tool call whose arguments are this text, valid or not.
    pub fn call_raw(name: &str, args: &str) -> Self {
        Self { calls: vec![(name.into(), args.into())], ..Self::default() }
    }

    /// A tool call in the JSON protocol.
    pub fn json_call(name: &str, args: Value) -> Self {
        let action = json!({"name": name, "args": args});
        Self::answer(json!({"thought": "Next step.", "action": action}).to_string())
    }

    /// The last reply in the JSON protocol.
    pub fn json_answer(text: &str) -> Self {
        let action = json!({"name": "FINISH", "final_answer": text});
        Self::answer(json!({"thought": "Done.", "action": action}).to_string())
    }

    /// An HTTP error with the usual JSON body.
    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, json!({"error": {"message": message}}).to_string())
    }

    /// Any status with any body.
    pub fn http(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { raw: Some((status, body.into())), ..Self::default() }
    }

    /// These bytes as the event stream.
    pub fn sse(bytes: impl Into<Vec<u8>>) -> Self {
        Self::http(200, bytes)
    }

    /// HTTP 200, and then nothing until the client hangs up.
    pub fn silence() -> Self {
        Self::default().then_silence()
    }

    /// `text` again and again until the client hangs up.
    pub fn endless(text: impl Into<String>) -> Self {
        Self { end: End::Endless, ..Self::answer(text) }
    }

    /// No response at all: the connection is closed.
    pub fn hang_up() -> Self {
        Self { end: End::HangUp, ..Self::default() }
    }

    /// Adds another call to the same reply.
    pub fn and_call(mut self, name: &str, args: Value) -> Self {
        self.calls.push((name.into(), args.to_string()));
        self
    }

    /// Sets the text that precedes the calls.
    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Adds signed reasoning, which later requests must send back unchanged.
    pub fn thinking(self, reasoning: impl Into<String>) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Reports this usage. The default is [`Request::tokens`] and a token per four bytes of reply.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Reports this much of the input as read from the cache.
    pub fn cached(self, tokens: u64) -> Self {
        Self { cached: tokens, ..self }
    }

    /// Reports no usage.
    pub fn no_usage(self) -> Self {
        Self { no_usage: true, ..self }
    }

    /// Ends as if the output cap had been reached.
    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }

    /// Ends with this `finish_reason`, `stop_reason` or reason for being incomplete.
    pub fn finish_reason(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Sends nothing but keep-alives until the client hangs up: after the finish reason if
    /// `finished`, and else in its place.
    pub fn then_pings(self, finished: bool) -> Self {
        Self { end: End::Pings { finished }, ..self }
    }

    /// Closes the connection after the content, before the reply is finished.
    pub fn cut(self) -> Self {
        Self { end: End::Cut, ..self }
    }

    /// Goes silent after the content, before the reply is finished.
    pub fn then_silence(self) -> Self {
        Self { end: End::Silent, ..self }
    }

    /// Waits before responding.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds a response header, such as `retry-after`.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(crate) fn counts(&self, request: &Request) -> Option<Counts> {
        let calls: usize = self.calls.iter().map(|(name, args)| name.len() + args.len()).sum();
        let said = (self.text.len() + self.reasoning.len() + calls).div_ceil(4) as u64;
        let (input, output) = self.usage.unwrap_or((request.tokens(), said));
        let reasoning = (self.reasoning.len() as u64 / 4).min(output);
        let cached = self.cached.min(input);
        (!self.no_usage).then_some(Counts { input, output, cached, reasoning })
    }
}

pub(crate) struct Counts {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) cached: u64,
    pub(crate) reasoning: u64,
}

/// A reply as events, parted where a cut or a silence falls and around what an endless one repeats.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) opening: Vec<Value>,
    pub(crate) text: Vec<Value>,
    pub(crate) calls: Vec<Value>,
    pub(crate) closing: Vec<Value>,
}

/// `text` in two deltas, so that a client has to join them.
pub(crate) fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}
