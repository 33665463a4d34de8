//! What can be wrong with a source.

/// A source that cannot be used. The message never holds a password.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the database {given}: {problem}")]
pub struct SqlError {
    pub(super) given: String,
    pub(super) problem: String,
}
