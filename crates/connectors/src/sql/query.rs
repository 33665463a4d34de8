//! What every engine is given, and how it can fail.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::rows::Rows;

/// How long a halted query has to tell its server so.
pub(super) const HALT_TIME: Duration = Duration::from_secs(3);
/// The most that is held in memory on the way to one cell.
pub(super) const FETCH_BYTES: usize = 64 << 20;

/// One statement on its way to an engine.
#[derive(Clone)]
pub(super) struct Query {
    pub(super) sql: String,
    pub(super) rows: Rows,
    /// When the server is to give up by itself, should the halt never reach it.
    pub(super) backstop: Duration,
    pub(super) halt: CancellationToken,
}

/// Why a query gave no rows.
pub(super) enum Failure {
    /// It would have changed something, or was more than one statement.
    Refused(String),
    /// It names a table or column that does not exist.
    Unknown(String),
    Other(String),
    Timeout,
    Halted,
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Other(why)
    }
}

impl Failure {
    /// For a connection that broke, which is also how `FETCH_BYTES` shows itself.
    pub(super) fn lost(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Other(format!(
            "{}. The server went away, or sent over {} MiB: shorten long values with left().",
            windlass_net::with_causes(error),
            FETCH_BYTES >> 20
        ))
    }
}
