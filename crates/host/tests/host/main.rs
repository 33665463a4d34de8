//! Sessions as a program uses them, with real tools and a scripted model.
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod project;
mod sessions;
mod settings;
mod updates;
