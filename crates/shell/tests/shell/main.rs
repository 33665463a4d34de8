//! The shell and its sandbox, driven by a scripted model.
#![allow(clippy::unwrap_used)]

mod commands;
#[cfg(target_os = "linux")]
mod git;
mod harness;
#[cfg(target_os = "linux")]
mod host_facts;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod scene;
