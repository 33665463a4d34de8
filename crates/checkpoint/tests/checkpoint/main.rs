//! Scripted runs that change real files, and what rewinds and diffs make of them.
#![allow(clippy::unwrap_used, reason = "a test's own setup may panic")]

mod coverage;
mod diff;
mod formats;
mod git;
mod nothing_lost;
mod others;
mod rewind;
mod storage;
mod undo;
mod unsaved;
mod world;
