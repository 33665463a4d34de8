//! The tools, called by a scripted model through the real loop.
#![allow(clippy::unwrap_used)]

mod bench;
mod bounds;
mod conventions;
mod encodings;
mod finding;
mod leads;
mod memory;
mod patches;
mod races;
mod reading;
mod secrets;
mod syntax;
mod writing;
