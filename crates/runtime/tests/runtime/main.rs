//! The loop, with a scripted model and tools that the tests define.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod assist;
mod assist_plain;
mod assist_rewrite;
mod calls;
mod journal;
mod kit;
mod limits;
mod middleware;
mod sub_agents;
