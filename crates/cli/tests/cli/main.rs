//! The real binary, with real tools, against a scripted provider on loopback.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod approvals;
mod attempts;
mod budgets;
mod chat;
mod config;
mod connectors;
mod editor;
mod eval;
mod files;
mod formats;
mod harness;
mod isolation;
mod jobs;
mod library;
mod long_runs;
mod mcp;
mod memory;
mod network;
mod protect;
mod providers;
mod receipt;
mod resume;
mod rewind;
mod run;
mod sandbox;
mod secrets;
mod serve;
mod shell;
mod sizes;
mod spending;
mod stops;
mod trace;
mod undo;
mod web;
