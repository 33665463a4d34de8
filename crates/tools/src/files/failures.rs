//! How the file tools word what went wrong.

use std::io::{self, ErrorKind};

use windlass_core::ErrorCode;
use windlass_runtime::ToolError;

/// A failure of the file system.
pub(super) fn failure(name: &str, error: io::Error) -> ToolError {
    let (code, what) = match error.kind() {
        ErrorKind::NotFound => (ErrorCode::FileNotFound, " does not exist.".into()),
        ErrorKind::IsADirectory => (
            ErrorCode::InvalidArguments,
            " is a directory. Use list_files to see its files.".into(),
        ),
        ErrorKind::NotADirectory => {
            (ErrorCode::FileNotFound, " can't exist: a directory in that path is a file.".into())
        }
        ErrorKind::PermissionDenied => (ErrorCode::Denied, format!(": {error}.")),
        ErrorKind::FileTooLarge => {
            (ErrorCode::ToolFailed, format!(": {error}, so it is unchanged. Use a command."))
        }
        _ => (ErrorCode::ToolFailed, format!(": {error}.")),
    };
    ToolError::new(code, format!("{name}{what}"))
}

pub(super) fn invalid(message: impl Into<String>) -> ToolError {
    ToolError::new(ErrorCode::InvalidArguments, message)
}

/// Refuses a regex or glob that would take long, or much memory, to compile.
pub(super) fn check_length(argument: &str, pattern: &str) -> Result<(), ToolError> {
    const MAX_KIB: usize = 16;
    match pattern.len() > MAX_KIB << 10 {
        true => Err(invalid(format!("{argument} is over {MAX_KIB} KiB. Give a shorter one."))),
        false => Ok(()),
    }
}

pub(super) fn cut_short() -> ToolError {
    ToolError::new(ErrorCode::Interrupted, "the call was cut short, with no effect.")
}
