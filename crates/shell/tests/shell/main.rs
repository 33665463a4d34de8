//! The shell and its sandbox, driven by a scripted model.
#![allow(clippy::unwrap_used)]

mod commands;
mod harness;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod sandbox;
