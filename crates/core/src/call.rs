//! A tool call, as the runtime and middleware see it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, CallId, ToolKind, is_default, patch};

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

impl Call {
    /// The files that it would make, change or remove, if its tool is of the kind
    /// [`Edit`](ToolKind::Edit).
    pub fn edited_paths(&self) -> Vec<&str> {
        self.kind.edited_paths(&self.args)
    }
}

impl ToolKind {
    /// The files that a tool of this kind would make, change or remove, given these `args`.
    pub fn edited_paths(self, args: &Value) -> Vec<&str> {
        let text = |name| args[name].as_str().filter(|_| self == Self::Edit);
        text("path").into_iter().chain(text("input").into_iter().flat_map(patch::paths)).collect()
    }
}
