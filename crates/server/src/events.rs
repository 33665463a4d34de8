//! A run's updates as server-sent events.

use std::convert::Infallible;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::json;
use windlass_host::{Service, SessionUpdate};

use crate::problem::{Named, Problem};

pub(crate) async fn events(
    State(service): State<Service>,
    Named(run): Named,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let updates = service.subscribe(&run, first_wanted(&headers)?)?;
    let events = stream::unfold(Some(updates), |updates| async {
        let mut updates = updates?;
        let (event, rest) = match updates.next().await {
            Ok(update) => (event(update?), Some(updates)),
            Err(error) => (data(json!({"type": "error", "message": error.to_string()})), None),
        };
        Some((Ok::<_, Infallible>(event), rest))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn first_wanted(headers: &HeaderMap) -> Result<u64, Problem> {
    let Some(last) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(0) };
    let last = last.to_str().ok().and_then(|id| id.parse::<u64>().ok());
    let wrong = || Problem::invalid("Last-Event-ID must be the id of an event, such as 7");
    last.map(|last| last.saturating_add(1)).ok_or_else(wrong)
}

/// The data is a line of `windlass run --json`. A piece of text has no id, since it is not kept.
fn event(update: SessionUpdate) -> Event {
    match update {
        // A sub-agent's `stopped` must not be taken for the run's.
        SessionUpdate::Record { number, run, record } if run.is_child() => Event::default()
            .id(number.to_string())
            .data(json!({"type": "sub_agent", "run": run, "event": record}).to_string()),
        SessionUpdate::Record { number, record, .. } => {
            Event::default().id(number.to_string()).data(json!(record).to_string())
        }
        piece => data(json!(piece)),
    }
}

fn data(data: serde_json::Value) -> Event {
    Event::default().data(data.to_string())
}
