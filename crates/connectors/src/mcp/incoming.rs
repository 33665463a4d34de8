//! Every message of a server passes through here before the SDK sees it.
//!
//! The SDK turns a whole message into a tree, at some seventy bytes a value, and refuses all of it
//! over one odd field. So the two kinds that can be large, a call's result and a list of tools,
//! are read in place and handed on in a small, strict form.

use rmcp::model::{ErrorCode, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass_core::json::schema::Unusable;
use windlass_core::json::{MAX_DEPTH, depth};

use super::content;
use super::top_level::TopLevel;

pub(super) const MESSAGE_BYTES: usize = 16 << 20;
/// The most memory, by [`parsed_size`], for one message or for all of a server's tools.
pub(super) const PARSED_BYTES: usize = 32 << 20;
const TOOL_PARSED_BYTES: usize = 2 << 20;
const ID_BYTES: usize = 1000;
/// The code of the error that stands in for a reply that could not be taken.
pub(super) const DROPPED: ErrorCode = ErrorCode(-31000);
/// The key in a tool's `_meta` that says why it cannot be offered.
pub(super) const LEFT_OUT: &str = "windlass/left-out";

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    #[serde(borrow)]
    tools: Option<Vec<&'a RawValue>>,
    next_cursor: Option<String>,
    /// Only a handshake has these.
    capabilities: Option<IgnoredAny>,
}

/// About how much memory `json` takes as a tree.
pub(super) fn parsed_size(json: &str) -> usize {
    json.len() + 72 * json.bytes().filter(|byte| b",[{".contains(byte)).count()
}

/// `None` for what needs no notice: chatter that is not JSON-RPC, and notifications.
pub(super) fn read(bytes: &[u8]) -> Option<ServerJsonRpcMessage> {
    parse(bytes).or_else(|| {
        let mut top = TopLevel::default();
        top.extend(bytes);
        stand_in(&top, |id| dropped(id, "is not valid JSON"))
    })
}

/// The `error` for a reply of which only `top` is known, so that its call need not time out.
pub(super) fn stand_in(
    top: &TopLevel,
    error: fn(RequestId) -> ServerJsonRpcMessage,
) -> Option<ServerJsonRpcMessage> {
    match parse(&top.kept)? {
        JsonRpcMessage::Response(reply) => Some(error(reply.id)),
        JsonRpcMessage::Error(reply) => reply.id.map(error),
        request => Some(request),
    }
}

fn parse(bytes: &[u8]) -> Option<ServerJsonRpcMessage> {
    let decoded = windlass_text::decode(bytes, None);
    let Envelope { id, method, result } = serde_json::from_str(&decoded.text).ok()?;
    let Some(id) = id.filter(|id| id.get().len() <= ID_BYTES) else {
        // A server that could not read a request answers it without an id.
        let is_small = method.is_none() && decoded.text.len() <= ID_BYTES;
        return is_small.then(|| serde_json::from_str(&decoded.text).ok())?;
    };
    let id: RequestId = serde_json::from_str(id.get()).ok()?;
    if let Some(method) = method {
        // Only `ping` is served, and it has no parameters.
        let method = windlass_core::text::head(&method, ID_BYTES);
        return serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, "method": method})).ok();
    }
    let outcome = result.and_then(|result| serde_json::from_str(result.get()).ok());
    let reply = |result: Value| {
        let mut reply = json!({"jsonrpc": "2.0", "id": id});
        reply["result"] = result;
        serde_json::from_value(reply).map_err(|_| "is not valid MCP")
    };
    let message = match outcome.unwrap_or_default() {
        Outcome { tools: Some(tools), content: None, capabilities: None, next_cursor, .. } => {
            list(&tools, next_cursor).and_then(reply)
        }
        Outcome { content: None, structured_content: None, .. } => {
            match parsed_size(&decoded.text) > PARSED_BYTES {
                true => Err("has too many parts"),
                false => serde_json::from_str(&decoded.text).map_err(|_| "is not valid MCP"),
            }
        }
        Outcome { content, structured_content, is_error, .. } => {
            reply(content::condense(content, structured_content, is_error, &decoded))
        }
    };
    Some(message.unwrap_or_else(|why| dropped(id, why)))
}

/// What stands in for the reply to `id` that was over [`MESSAGE_BYTES`].
pub(super) fn too_long(id: RequestId) -> ServerJsonRpcMessage {
    dropped(
        id,
        &format!("is over {} MiB and was dropped. Ask for less at a time", MESSAGE_BYTES >> 20),
    )
}

fn dropped(id: RequestId, why: &str) -> ServerJsonRpcMessage {
    let error = ErrorData::new(DROPPED, format!("its result {why}"), None);
    ServerJsonRpcMessage::error(error, Some(id))
}

fn list(tools: &[&RawValue], next_cursor: Option<String>) -> Result<Value, &'static str> {
    #[derive(Default, Deserialize)]
    struct Named {
        name: String,
    }
    let (mut listed, mut size) = (Vec::new(), 0);
    for raw in tools {
        let tool = tool(raw.get()).unwrap_or_else(|why| {
            let Named { name } = serde_json::from_str(raw.get()).unwrap_or_default();
            json!({"name": name, "inputSchema": {}, "_meta": {LEFT_OUT: why}})
        });
        size += parsed_size(&tool.to_string());
        if size > PARSED_BYTES {
            return Err("lists too many tools");
        }
        listed.push(tool);
    }
    Ok(json!({"tools": listed, "nextCursor": next_cursor}))
}

/// The parts of a tool that are used, or why it cannot be.
fn tool(raw: &str) -> Result<Value, String> {
    if parsed_size(raw) > TOOL_PARSED_BYTES {
        return Err("its schema is too large".into());
    }
    let tool = serde_json::from_str(raw).ok().filter(|tool| depth(tool) <= MAX_DEPTH + 1);
    let tool: Value = tool.ok_or(Unusable::TooDeep.to_string())?;
    let name = tool["name"].as_str().ok_or("it has no name")?;
    if tool["execution"]["taskSupport"] == "required" {
        return Err("it runs only as an MCP task, which Windlass does not start".into());
    }
    let schema = match &tool["inputSchema"] {
        Value::Null | Value::Bool(true) => &json!({}),
        schema @ Value::Object(_) => schema,
        _ => return Err(Unusable::NotAnObject.to_string()),
    };
    Ok(json!({
        "name": name,
        "description": tool["description"].as_str().or(tool["title"].as_str()),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": tool["annotations"]["readOnlyHint"] == true},
    }))
}
