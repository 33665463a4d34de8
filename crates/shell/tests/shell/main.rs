//! The shell and its sandbox, driven by a scripted model.
#![allow(clippy::unwrap_used)]

mod commands;
mod harness;
