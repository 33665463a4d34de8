//! A tool call, as the runtime and middleware see it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, CallId, ToolKind, is_default};

/// A call of a known tool, on its way to being run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Its place in the run.
    pub id: CallId,
    /// The tool.
    pub name: String,
    /// The arguments.
    pub args: Value,
    /// What the tool may touch.
    pub access: Access,
    /// What sort of tool it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: ToolKind,
}
