//! Errors with the protocol's own codes, by which an editor decides what to offer its user.

use std::fmt::Display;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{self, SessionId};
use windlass::host;
use windlass::models::BuildError;

/// Editors show an error's message, and seldom its data.
pub(super) fn saying(mut error: Error, why: impl Display) -> Error {
    error.message = format!("{why:#}");
    error
}

pub(super) fn invalid(why: impl Display) -> Error {
    saying(Error::invalid_params(), why)
}

pub(super) fn no_session(id: &SessionId) -> Error {
    saying(
        schema::Error::session_not_found(id.clone()).into(),
        format_args!("there is no session {id}"),
    )
}

pub(super) fn coded(error: impl Into<host::Error>) -> Error {
    use host::Error::{Model, NoWorkspace, Run, TooLong};
    let error = error.into();
    let code = match &error {
        Model(BuildError::MissingKey { .. }) => Error::auth_required(),
        Run(windlass::Error::NoSuchRun(_)) => schema::Error::resource_not_found(None).into(),
        Run(windlass::Error::AmbiguousRun(..)) | NoWorkspace(_) | TooLong { .. } => {
            Error::invalid_params()
        }
        _ => Error::internal_error(),
    };
    saying(code, error)
}
