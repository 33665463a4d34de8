//! The embedded model of Windlass: a small language model that runs in the process, on the CPU.
//!
//! [`Local`] is the whole interface. Behind it, `store` turns a name into a file on disk, `engine`
//! turns a chat and a grammar into text, and `harness` decides what a small model is shown and
//! what it may say.

mod engine;
mod error;
mod harness;
mod local;
mod reporter;
mod store;

pub use local::Local;
