//! What a parser of any language is to the check.

/// Where a text first fails to parse.
pub(super) struct Fault {
    /// From 1.
    pub(super) line: usize,
    pub(super) why: String,
}

/// A language's name, and its parser.
pub(super) type Syntax = (&'static str, fn(&str) -> Option<Fault>);
