//! A run in Harbor's Agent Trajectory Interchange Format.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use windlass_core::{
    Block, CallId, Event, Image, Money, Observation, Origin, Purpose, Record, Reply, State, Totals,
};

use crate::Trace;
use crate::text::timestamp;
use crate::wording::with_pictures;

/// The first version that embeds sub-agents.
const VERSION: &str = "ATIF-v1.7";

impl Trace {
    /// The run as an ATIF trajectory, with its sub-agents' embedded.
    pub fn atif(&self) -> Value {
        let mut steps: Vec<Value> = vec![];
        let mut place_of: BTreeMap<u32, usize> = BTreeMap::new();
        let mut before = Totals::default();
        let mut system = String::new();
        let state = self.fold(|record, state, context| {
            if system != context.system() {
                context.system().clone_into(&mut system);
                steps.push(self.stamped(said("system", &system, &[]), record, state));
            }
            match &record.event {
                Event::Replied { purpose: Purpose::Step, step, .. } => {
                    place_of.insert(*step, steps.len());
                }
                Event::Observed { call, observation, .. } => {
                    let step = place_of.get(&call.step).map(|place| &mut steps[*place]);
                    let results = step.and_then(|step| step.pointer_mut("/observation/results"));
                    if let Some(Value::Array(results)) = results {
                        results.push(self.result(*call, observation));
                    }
                }
                _ => {}
            }
            let cost = state.total().cost_usd.map(|total| {
                Money::from_dollars(total.dollars() - before.cost_usd.unwrap_or_default().dollars())
            });
            steps.extend(
                step_for(&record.event, cost).map(|step| self.stamped(step, record, state)),
            );
            before = *state.total();
        });
        (1..).zip(&mut steps).for_each(|(id, step)| step["step_id"] = json!(id));
        let children: Vec<Value> = self.children.values().flatten().map(Self::atif).collect();
        let (total, stop) = (state.total(), state.stop());
        without_nulls(json!({
            "schema_version": VERSION,
            "session_id": state.run(),
            "trajectory_id": state.run(),
            "agent": agent(&state),
            "final_metrics": without_nulls(json!({
                "total_prompt_tokens": total.input_tokens,
                "total_completion_tokens": total.output_tokens,
                "total_cached_tokens": total.cached_tokens,
                "total_cost_usd": total.cost_usd,
                "total_steps": steps.len(),
            })),
            "notes": "The final metrics also count sub-agents, summaries, reviews and failed requests.",
            "extra": {
                "stop_reason": stop.map(|stop| stop.reason),
                "ended": stop.map(|stop| &stop.ended),
                "stop_detail": stop.and_then(|stop| stop.detail.as_ref()),
                "origin": self.origin(),
            },
            "steps": steps,
            "subagent_trajectories": (!children.is_empty()).then_some(children),
        }))
    }

    fn stamped(&self, mut step: Value, record: &Record, state: &State) -> Value {
        step["timestamp"] = json!(timestamp(record.time_ms).map(|time| time.to_string()));
        // Training on a fork and its source must not count their shared replies twice.
        if let Some(Origin::Fork { step: at, .. }) = self.origin()
            && matches!(record.event, Event::Replied { .. })
            && state.step() <= *at
        {
            step["is_copied_context"] = json!(true);
        }
        without_nulls(step)
    }

    fn result(&self, call: CallId, observation: &Observation) -> Value {
        let child = self.children.get(&call).and_then(|child| child.as_ref().ok()?.events().next());
        let reference = match child {
            Some(Event::Started { run, .. }) => json!([{"trajectory_id": run, "session_id": run}]),
            _ => Value::Null,
        };
        without_nulls(json!({
            "source_call_id": call,
            "content": with_pictures(&observation.text, &observation.images),
            "subagent_trajectory_ref": reference,
            "extra": observation.error.map(|code| json!({"error": code})),
        }))
    }
}

fn agent(state: &State) -> Value {
    let tools = state.setup().tools.iter().map(|tool| {
        let function = json!({
            "name": tool.name, "description": tool.description, "parameters": tool.parameters,
        });
        json!({"type": "function", "function": function})
    });
    json!({
        "name": "windlass",
        "version": env!("CARGO_PKG_VERSION"),
        "model_name": state.setup().model.name,
        "tool_definitions": tools.collect::<Vec<_>>(),
    })
}

/// The ATIF step of an event that adds a message to the conversation.
fn step_for(event: &Event, cost: Option<Money>) -> Option<Value> {
    Some(match event {
        Event::Started { task: text, images, .. } | Event::User { text, images } => {
            said("user", text, images)
        }
        Event::AttemptFailed { text, .. } => shrank(text, true),
        Event::Notice { text, .. }
        | Event::Baseline { text, .. }
        | Event::Restored { text, .. }
        | Event::Rewound { text, .. }
        | Event::Verified { rejection: Some(text), .. } => said("system", text, &[]),
        Event::Replied { purpose: Purpose::Step, step, reply } => replied(*step, reply, cost),
        Event::Condensed { call, text } => {
            shrank(&format!("Condensed call {call}:\n{text}"), false)
        }
        Event::Compacted { summary: Some(summary), .. } => shrank(summary, true),
        Event::Compacted { through, .. } => shrank(
            &format!("The observations up to step {through} were cut to a line each."),
            false,
        ),
        _ => return None,
    })
}

fn said(source: &str, text: &str, images: &[Image]) -> Value {
    json!({"step_id": 0, "source": source, "message": with_pictures(text, images)})
}

fn shrank(text: &str, is_summary: bool) -> Value {
    let mut step = said("system", text, &[]);
    step["extra"] = json!({"compaction": if is_summary { "summary" } else { "observations" }});
    step
}

fn replied(step: u32, reply: &Reply, cost: Option<Money>) -> Value {
    let reasoning = reply.blocks.iter().filter_map(|block| match block {
        Block::Reasoning { text, .. } if !text.is_empty() => Some(text.as_str()),
        _ => None,
    });
    let reasoning = reasoning.collect::<Vec<_>>().join("\n\n");
    // Providers omit and repeat their own ids, so ours tie each result to its call.
    let calls = (1..).zip(reply.calls()).map(|(index, call)| {
        let args = if call.args.is_object() { call.args.clone() } else { json!({"value": call.args}) };
        json!({"tool_call_id": CallId { step, index }, "function_name": call.name, "arguments": args})
    });
    let calls: Vec<Value> = calls.collect();
    json!({
        "step_id": 0,
        "source": "agent",
        "model_name": reply.model,
        "message": reply.text(),
        "reasoning_content": (!reasoning.is_empty()).then_some(reasoning),
        "tool_calls": (!calls.is_empty()).then_some(&calls),
        "observation": (!calls.is_empty()).then(|| json!({"results": []})),
        "metrics": without_nulls(json!({
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "cached_tokens": reply.usage.cached_tokens,
            "cost_usd": cost,
            "extra": reply.usage.estimated.then(|| json!({"estimated": true})),
        })),
        "llm_call_count": 1,
        "extra": {"step": step, "finish": reply.finish},
    })
}

/// Drops the object's own null fields. Those deeper down may be a tool's arguments, and stay.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
