//! A strict, scripted provider on loopback, for tests.
//!
//! It speaks Chat Completions, Responses and Messages, chosen by the path, and answers 400 to what
//! a real provider would reject. It runs on plain threads, so it needs no async runtime.
//!
//! ```
//! use serde_json::json;
//! use windlass_fake::{Fake, Turn};
//!
//! let listed = Fake::script([Turn::call("list_files", json!({})), Turn::answer("Two files.")]);
//! let reactive = Fake::with(|request| match request.results().last() {
//!     None => Turn::call("bash", json!({"command": "date"})),
//!     Some(output) => Turn::answer(*output),
//! });
//! // Run `windlass -m compatible/scripted --base-url URL`, then look at `requests()`.
//! assert_ne!(listed.url(), reactive.url());
//! ```

mod chat;
mod http;
mod messages;
mod models;
mod provider;
mod request;
mod responses;
mod rules;
mod turn;
mod wire;

pub use provider::{Builder, Fake};
pub use request::{Protocol, Request};
pub use turn::Turn;

/// Says that the calling test is skipped. Unlike `println!`, this shows although the test passes.
///
/// # Panics
/// Where `WINDLASS_TEST_NO_SKIP` is set, as in CI, which installs all that the tests need.
pub fn skip(why: impl std::fmt::Display) {
    use std::io::Write;
    assert!(std::env::var_os("WINDLASS_TEST_NO_SKIP").is_none(), "this test may not skip: {why}");
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped: {}: {why}", test.name().unwrap_or("a test"));
}
