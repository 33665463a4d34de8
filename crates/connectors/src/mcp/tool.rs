//! One tool of an MCP server, and its results as observations.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;
use windlass_core::{Access, ErrorCode, Image, Observation, ToolSpec, text};
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

use super::connection::Connection;
use super::{name, schema};

const DESCRIPTION_BYTES: usize = 4000;
/// In base64, for all the pictures of one result.
const IMAGE_BYTES: usize = 5_000_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) struct McpTool {
    spec: ToolSpec,
    /// The name by which its server knows it.
    own_name: String,
    connection: Arc<Connection>,
}

impl McpTool {
    pub(super) fn new(
        connection: &Arc<Connection>,
        offer: rmcp::model::Tool,
        taken: &mut HashSet<String>,
    ) -> Result<Self, String> {
        let server = &connection.name;
        let left_out = |why| {
            let tool = text::printable(&text::one_line(&offer.name, 100));
            format!("The tool `{tool}` of MCP server `{server}` is left out: {why}.")
        };
        let parameters =
            schema::normalise(&offer.input_schema.as_ref().clone().into()).map_err(left_out)?;
        let name = name::unique(server, &offer.name, taken)
            .ok_or_else(|| left_out("its name is taken"))?;
        let description = offer.description.as_deref().or(offer.title.as_deref());
        let description = text::head(description.unwrap_or(&offer.name), DESCRIPTION_BYTES);
        let only_reads =
            offer.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
        let access = if only_reads { Access::Read } else { Access::Write };
        let spec = ToolSpec::new(name, description, parameters, access);
        Ok(Self { spec, own_name: offer.name.to_string(), connection: connection.clone() })
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let args = args.as_object().cloned().unwrap_or_default();
        tokio::select! {
            result = self.connection.call(&self.own_name, args) => {
                Ok(observe(&serde_json::to_value(result?)?))
            }
            () = context.cancelled() => {
                let message = "The call was cancelled, and may have partly run.";
                Err(ToolError::new(ErrorCode::Interrupted, message))
            }
        }
    }
}

/// Takes a result in the protocol's own form.
fn observe(result: &Value) -> Observation {
    let (mut parts, mut images, mut room, mut has_text) =
        (Vec::new(), Vec::new(), IMAGE_BYTES, false);
    for block in result["content"].as_array().into_iter().flatten() {
        let inner = block.get("resource").unwrap_or(block);
        let field = |name: &str| inner[name].as_str().unwrap_or_default();
        let (media_type, data) = (field("mimeType"), field("data"));
        has_text |= inner["text"].is_string();
        parts.push(match block["type"].as_str().unwrap_or_default() {
            "text" => field("text").to_owned(),
            "resource" if inner["text"].is_string() => {
                format!("[{}]\n{}", field("uri"), field("text"))
            }
            "resource_link" => format!("[link: {} at {}]", field("name"), field("uri")),
            "image" if IMAGE_TYPES.contains(&media_type) && data.len() <= room => {
                room -= data.len();
                images.push(Image::new(media_type, data));
                format!("[image: {media_type}]")
            }
            kind => format!("[{kind} that cannot be shown: {media_type} {}]", field("uri")),
        });
    }
    // Where there is text too, it is meant to say the same.
    parts.extend(result.get("structuredContent").filter(|_| !has_text).map(Value::to_string));
    let text = Some(parts.join("\n")).filter(|text| !text.trim().is_empty());
    let text = text.unwrap_or_else(|| "(The tool returned nothing.)".into());
    let mut observation = match result["isError"].as_bool() {
        Some(true) => Observation::error(ErrorCode::ToolFailed, text),
        _ => Observation::new(text),
    };
    observation.images = images;
    observation
}
