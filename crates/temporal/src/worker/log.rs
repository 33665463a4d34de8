//! What a worker tells its operator.

use std::io::Write;

use windlass_core::text::printable;

pub(super) fn warn(text: impl ToString) {
    let line = format!("windlass: {}\n", printable(&text.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
