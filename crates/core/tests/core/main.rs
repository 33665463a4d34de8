//! The core, driven on a virtual clock with no I/O.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod answers;
mod attempts;
mod bench;
mod budgets;
mod faults;
mod hostile;
mod json_protocol;
mod stalls;
mod text;
mod window;
