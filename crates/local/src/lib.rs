//! The embedded model of Windlass: a small language model that runs in the process, on the CPU.
//!
//! [`Local`] is the whole interface. Behind it, `store` turns a name into a file on disk, `engine`
//! turns a chat and a grammar into text, and `calling` writes tool calls as text and reads them back.

mod calling;
mod engine;
mod error;
mod local;
mod reporter;
mod store;

pub use local::Local;
