//! Picks the protocol that reads a request and writes its reply.

use serde_json::Value;

use crate::request::string;
use crate::rules::{Verdict, pairs, require, tools};
use crate::turn::Events;
use crate::{Protocol, Request, Turn, chat, messages, models, responses};

/// The protocol that is served at `path`.
pub(crate) fn protocol(path: &str) -> Option<Protocol> {
    match path.split('?').next()? {
        path if path.ends_with("/chat/completions") => Some(Protocol::Chat),
        path if path.ends_with("/responses") => Some(Protocol::Responses),
        path if path.ends_with("/v1/messages") => Some(Protocol::Messages),
        _ => None,
    }
}

/// Parses `request` and checks it.
pub(crate) fn check(request: &mut Request, max_tokens: Option<u64>) -> Verdict {
    request.body = serde_json::from_slice(&request.raw).map_err(|error| error.to_string())?;
    require(!string(&request.body["model"]).is_empty(), "`model` is required")?;
    require(request.body["stream"] == true, "this provider only streams")?;
    require(request.max_output() != Some(0), "the output cap must be at least 1")?;
    match request.protocol {
        Protocol::Chat => chat::read(request)?,
        Protocol::Responses => responses::read(request)?,
        Protocol::Messages => messages::read(request)?,
    }
    models::check(request)?;
    tools(&request.tools)?;
    pairs(&request.entries)?;
    let tokens = request.tokens();
    match (max_tokens.filter(|most| tokens > *most), request.protocol) {
        (None, _) => Ok(()),
        (Some(most), Protocol::Chat) => Err(format!(
            "This model's maximum context length is {most} tokens. However, your messages resulted in {tokens} tokens."
        )),
        (Some(_), Protocol::Responses) => {
            Err("Your input exceeds the context window of this model.".into())
        }
        (Some(most), Protocol::Messages) => {
            Err(format!("prompt is too long: {tokens} tokens > {most} maximum"))
        }
    }
}

impl Turn {
    /// The events with which this turn answers `request`, if nothing cuts it short.
    pub fn events(&self, request: &Request) -> Vec<Value> {
        let Events { opening, text, calls, closing } = self.parts(request);
        [opening, text, calls, closing].concat()
    }

    pub(crate) fn parts(&self, request: &Request) -> Events {
        match request.protocol {
            Protocol::Chat => chat::events(self, request),
            Protocol::Responses => responses::events(self, request),
            Protocol::Messages => messages::events(self, request),
        }
    }
}
