//! The help that a small model needs: it is shown little, and can say only what makes sense.
//!
//! All of it is a function of the request, so a resumed or forked run gets the same help.
//! Nothing here may know a task's words or a workspace's file names.

mod ask;
mod first_look;
mod grammar;
mod guide;
mod menu;
mod paths;
mod prompt;

#[cfg(test)]
mod tests;

use windlass_core::{Access, Block, Context, Message, Reply, ToolCall, Usage, json_protocol};
use windlass_runtime::Delta;

pub(crate) use self::ask::Ask;
use self::menu::Menu;
use crate::engine::{Engine, Generation};
use crate::error::Result;
use crate::reporter::Reporter;

/// How often one reply is begun again because it repeated a call or a thought.
const SECOND_TRIES: usize = 3;

pub(crate) fn reply(engine: &mut Engine, ask: &Ask, reporter: &Reporter) -> Result<Reply> {
    let mut turns = prompt::turns(&ask.context);
    if ask.context.tools().is_empty() {
        let stream = |text: &str| reporter.send(Delta::Text(text.into()));
        return Ok(as_reply(engine.generate(&turns, None, ask.cap, reporter, stream)?));
    }
    let mut voice = guide::Voice::new(engine, ask.cap, reporter);
    if let Some(reply) = guide::reply(&mut voice, ask)? {
        return Ok(reply);
    }
    let (mut spent, mut tries) = (voice.spent(), 0);
    let mut menu = Menu::new(ask);
    loop {
        let grammar = grammar::compile(&menu, engine)?;
        let stream = |text: &str| reporter.send(Delta::Raw(text.into()));
        let generation =
            engine.generate(&turns, Some(grammar), ask.cap - spent, reporter, stream)?;
        spent += generation.output_tokens;
        let mut reply = json_protocol::decode(as_reply(generation));
        reply.usage.output_tokens = spent as u64;

        let may_retry = tries < SECOND_TRIES && spent < ask.cap / 2;
        if may_retry && menu.may_finish && is_stuck(&ask.context, &reply) {
            menu.tools.clear();
            tries += 1;
            continue;
        }
        // A grammar that forbade just this call would get the same call with a space added.
        let repeated = reply.calls().find(|call| menu.is_repeat(call)).cloned();
        match repeated {
            Some(call) if may_retry && menu.withdraw(&call.name) => {
                prompt::forbid(&mut turns, &call);
                tries += 1;
            }
            _ => return Ok(reply),
        }
    }
}

/// Whether `reply` reads on with the last step's thought, word for word. A small model that
/// knows the answer often says so and carries on. Short thoughts, such as "Next page.", recur fairly.
fn is_stuck(context: &Context, reply: &Reply) -> bool {
    let thought = reply.text();
    let again = matches!(context.messages().last(), Some(Message::Step { reply: last, .. }) if last.text() == thought);
    let reads = |call: &ToolCall| {
        context.tools().iter().any(|tool| tool.name == call.name && tool.access == Access::Read)
    };
    again && thought.len() > 30 && reply.calls().any(reads)
}

fn as_reply(generation: Generation) -> Reply {
    let mut reply = Reply::new(vec![Block::text(generation.text.trim())]);
    reply.finish = generation.finish;
    reply.usage = Usage::new(generation.prompt_tokens as u64, generation.output_tokens as u64);
    reply.usage.cached_tokens = generation.cached_tokens as u64;
    reply
}
