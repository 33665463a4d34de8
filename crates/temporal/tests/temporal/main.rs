//! `windlass-temporal` against a real Temporal server and a scripted provider.
//!
//! `WINDLASS_TEST_TEMPORAL` is the server's address, and `WINDLASS_TEST_TEMPORAL_CLI` the path of the
//! `temporal` program. Without them the tests that need a server are skipped.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod crashes;
mod endurance;
mod fleet;
mod observations;
mod permissions;
mod runs;
