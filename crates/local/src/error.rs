//! What can go wrong between a model's name and its reply.

use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the reply was dropped")]
    Cancelled,
    #[error("the prompt has {tokens} tokens, and the window holds {window}")]
    Overflow { tokens: usize, window: usize },
    /// A fault of the network or the hub, which another try may not meet.
    #[error("{0}")]
    Network(String),
    /// The name, or the files behind it, can't be used.
    #[error("{0}")]
    Unusable(String),
    #[error("can't use {path}: {source}")]
    Io { path: String, source: std::io::Error },
    #[error("{0}")]
    Tensor(#[from] candle_core::Error),
}

impl Error {
    /// For `map_err`: an I/O error that names its file.
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self + '_ {
        |source| Self::Io { path: path.display().to_string(), source }
    }

    /// For `map_err`: a library's complaint about `what`.
    pub(crate) fn bad<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> Self + '_ {
        move |error| Self::Unusable(format!("{what} can't be used: {error}"))
    }
}
