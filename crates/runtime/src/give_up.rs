//! `give_up`: the honest way out of a task whose answer is checked. The core ends the attempt.

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Access, ErrorCode, ToolKind};

use crate::{FnTool, ToolError};

const DESCRIPTION: &str = "End without success, when the task can't be done as asked. Better than \
                           a false claim or a weakened test.";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What stands in the way, and what you found.
    reason: String,
}

pub(crate) fn tool() -> FnTool {
    let give_up = |Args { reason }| async move {
        match reason.trim() {
            "" => Err(ToolError::new(ErrorCode::InvalidArguments, "say what stands in the way")),
            _ => Ok("You gave up, and the user will see your reason."),
        }
    };
    FnTool::new("give_up", DESCRIPTION, give_up).access(Access::Notes).kind(ToolKind::GiveUp)
}
