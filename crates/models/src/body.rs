//! A request's JSON, written so that the next step adds to it instead of starting again.
//!
//! What stays the same comes first: the tools, the system prompt and the settled history. The
//! latest steps and the settings follow, and only they are written anew.

use bytes::Bytes;
use serde::Serialize;

use crate::fields::Fields;
use crate::history::Entry;
use crate::outgoing::OutgoingRequest;
use crate::repair::Repairs;

/// Later steps can change the latest two, by moving a cache mark or by joining a user's messages.
const UNSETTLED_STEPS: usize = 2;

/// The last request for a context, which keeps it for us until its history is rewritten.
struct Sent {
    /// The [`Hosted::serial`](crate::Hosted) of its model.
    model: u64,
    repairs: Repairs,
    json: Bytes,
    settled_entries: usize,
    settled_bytes: usize,
}

/// Which part of the history is being written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HistoryPart {
    Settled,
    Latest,
}

/// `opening` is an object whose last field is the history's array. `items` gives the elements to
/// add for some entries, which begin with the history or with a step.
pub(crate) fn write<'a, I: Serialize>(
    out: &'a OutgoingRequest<'a>,
    opening: &impl Serialize,
    items: impl Fn(&'a [Entry<'a>], HistoryPart) -> Vec<I>,
    settings: &Fields,
) -> serde_json::Result<Bytes> {
    let (context, model) = (out.request.context, out.serial);
    let fits = |sent: &Sent| sent.model == model && sent.repairs == *out.repairs;
    let (mut json, written) = match context.take_encoded().filter(fits) {
        Some(sent) => {
            // This copies only if a connection still holds the last request.
            let mut json = Vec::from(sent.json);
            json.truncate(sent.settled_bytes);
            (json, sent.settled_entries)
        }
        None => {
            let mut json = serde_json::to_vec(opening)?;
            json.truncate(json.len() - "]}".len());
            (json, 0)
        }
    };
    let steps = out.entries.iter().enumerate().filter(|(_, entry)| matches!(entry, Entry::Step(_)));
    let settled_entries = steps.rev().nth(UNSETTLED_STEPS - 1).map_or(0, |(at, _)| at);
    extend(&mut json, &items(&out.entries[written..settled_entries], HistoryPart::Settled))?;
    let settled_bytes = json.len();
    extend(&mut json, &items(&out.entries[settled_entries..], HistoryPart::Latest))?;
    json.push(b']');
    for (name, value) in settings {
        json.push(b',');
        serde_json::to_writer(&mut json, name)?;
        json.push(b':');
        serde_json::to_writer(&mut json, value)?;
    }
    json.push(b'}');
    let (json, repairs) = (Bytes::from(json), out.repairs.clone());
    context.keep_encoded(Sent {
        model,
        repairs,
        json: json.clone(),
        settled_entries,
        settled_bytes,
    });
    Ok(json)
}

/// Adds to the array that is open at the end of `json`.
fn extend(json: &mut Vec<u8>, items: &[impl Serialize]) -> serde_json::Result<()> {
    items.iter().try_for_each(|item| {
        if !json.ends_with(b"[") {
            json.push(b',');
        }
        serde_json::to_writer(&mut *json, item)
    })
}
