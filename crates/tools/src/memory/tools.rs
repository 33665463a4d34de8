//! The memory as the model reaches it.

use std::sync::Arc;

use windlass_core::{Access, ToolKind};
use windlass_runtime::{FnTool, Tool};

use super::{Memory, recall, remember};
use crate::blocking;

impl Memory {
    /// The `remember` and `recall` tools.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let (keeper, finder) = (self.clone(), self.clone());
        let remember = move |args: remember::Remember, context| {
            let memory = keeper.clone();
            blocking(move || args.run(&memory, &context))
        };
        let recall = move |args: recall::Recall, context| {
            let memory = finder.clone();
            blocking(move || args.run(&memory, &context))
        };
        let remember = FnTool::with_context("remember", remember::DESCRIPTION, remember);
        let recall = FnTool::with_context("recall", recall::DESCRIPTION, recall);
        vec![
            Arc::new(remember.access(Access::Notes).kind(ToolKind::Memory)),
            Arc::new(recall.access(Access::Read).kind(ToolKind::Memory)),
        ]
    }
}
