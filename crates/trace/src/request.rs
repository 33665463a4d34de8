//! Exactly what the model saw at one step.

use std::fmt;

use serde_json::Value;
use windlass_core::text::revealed;
use windlass_core::{Context, Event, Purpose};

use crate::timeline::entries;
use crate::{Error, Trace};

/// The provider-neutral context of one step. It displays as text for a terminal, in which control
/// and invisible characters are spelled out.
#[derive(Clone, Debug)]
pub struct Request {
    step: u32,
    recorded: String,
    context: Context,
}

impl Trace {
    /// What the model was sent for `step`. If that took several tries, this is the last.
    pub fn request(&self, step: u32) -> Result<Request, Error> {
        let mut found = None;
        self.fold(|record, _, context| match &record.event {
            Event::Requested { ask, digest, .. }
                if ask.purpose == Purpose::Step && ask.step == step =>
            {
                found = Some(Request { step, recorded: digest.clone(), context: context.clone() });
            }
            _ => {}
        });
        found.ok_or_else(|| self.no_such_step(step))
    }
}

impl Request {
    /// The context itself.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The context as `system`, `tools` and `messages`: all that its digest covers.
    pub fn json(&self) -> Value {
        serde_json::json!(self.context)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digest = self.context.digest();
        write!(f, "Request of step {}, digest {digest}", self.step)?;
        if digest != self.recorded {
            write!(f, " (NOT what was sent, which was {})", revealed(&self.recorded))?;
        }
        entries(&self.context, 0).iter().try_for_each(|entry| {
            write!(f, "\n\n── {} ──\n{}", revealed(&entry.heading()), revealed(&entry.text))
        })
    }
}
