//! One tool of an MCP server.

use std::sync::Arc;

use serde_json::Value;
use windlass_core::{ErrorCode, Observation, ToolSpec};
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

use super::connection::Connection;
use super::tokens::TokenFile;

pub(super) struct McpTool {
    pub(super) spec: ToolSpec,
    /// The name by which its server knows it.
    pub(super) own_name: String,
    pub(super) connection: Arc<Connection>,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let args = args.as_object().cloned().unwrap_or_default();
        let seen = tokio::select! {
            seen = self.connection.call(&self.own_name, args) => seen,
            () = context.cancelled() => {
                let message = "The call was cancelled, and may have partly run.";
                Err(ToolError::new(ErrorCode::Interrupted, message))
            }
        };
        // The call may have refreshed them.
        let tokens = self.connection.tokens.iter().flat_map(TokenFile::secrets);
        tokens.for_each(|token| context.secrets().learn_variable("token", &token));
        seen
    }
}
