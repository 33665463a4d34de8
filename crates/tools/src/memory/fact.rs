//! One thing that is remembered, and where it holds.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_core::RunId;

// Doc comments on the variants would become part of every request.
/// Where a fact holds: in this `Project`, or in all of this `User`'s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "user: for all projects")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are described above")]
pub enum Scope {
    #[default]
    Project,
    User,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::User { "user" } else { "project" })
    }
}

/// One line of memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// Its name for [`Memory::remove`], which stays the same while its text does.
    pub id: String,
    /// Where it holds.
    pub scope: Scope,
    /// What it says, on one line that is safe to print.
    pub text: String,
    /// The run that stored it, unless a person did.
    pub run: Option<RunId>,
}
