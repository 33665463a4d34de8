//! Translation between the protocol's data and ours.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    self as acp, BlobResourceContents, ContentBlock, Diff, EmbeddedResourceResource, McpServer,
    PlanEntry, PlanEntryPriority, PlanEntryStatus, ToolCallContent, ToolCallLocation,
    ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};
use windlass::host::CustomCommand;
use windlass::tools::McpConfig;
use windlass::{Image, Observation, PlanItem, PlanStatus, Question, ToolCall, UserMessage};
use windlass_core::text::revealed;

use super::errors::invalid;
use crate::display::call_line;

/// A request's `cwd`, which must not depend on where the editor started this process.
pub(super) fn workspace(cwd: &Path) -> Result<&Path, agent_client_protocol::Error> {
    cwd.is_absolute().then_some(cwd).ok_or_else(|| invalid("`cwd` must be an absolute path"))
}

pub(super) fn message(blocks: Vec<ContentBlock>) -> Result<UserMessage> {
    let mut message = UserMessage::default();
    let mut parts = vec![];
    for block in blocks {
        match block {
            ContentBlock::Text(text) => parts.push(text.text),
            ContentBlock::Image(image) => {
                message.images.push(Image::new(image.mime_type, image.data))
            }
            ContentBlock::ResourceLink(link) => {
                parts.push(format!("[{}]({})", link.name, path_of(&link.uri)))
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    parts.push(format!(
                        "<file path=\"{}\">\n{}\n</file>",
                        path_of(&file.uri),
                        file.text
                    ));
                }
                EmbeddedResourceResource::BlobResourceContents(BlobResourceContents {
                    mime_type: Some(media_type),
                    blob,
                    ..
                }) if media_type.starts_with("image/") => {
                    message.images.push(Image::new(media_type, blob))
                }
                _ => bail!("only text files and pictures can be attached"),
            },
            _ => bail!("only text, files and pictures can be sent"),
        }
    }
    message.text = parts.join("\n");
    if message.text.trim().is_empty() {
        ensure!(!message.images.is_empty(), "the prompt is empty");
        message.text = "(a picture, with no text)".into();
    }
    Ok(message)
}

/// The file tools take paths, not `file://` addresses.
fn path_of(uri: &str) -> String {
    let decoded = uri
        .strip_prefix("file://")
        .map(|path| percent_encoding::percent_decode_str(path).decode_utf8_lossy());
    decoded.unwrap_or(uri.into()).into()
}

/// The editor's own MCP servers, in the form that config has.
pub(super) fn servers(servers: &[McpServer]) -> Result<McpConfig> {
    let remote = |kind: &str, url: &str, headers: &[acp::HttpHeader]| {
        let headers: Value = headers.iter().map(|one| (&*one.name, &*one.value)).collect();
        json!({"type": kind, "url": url, "headers": headers})
    };
    let mut named = Map::new();
    for server in servers {
        match server {
            McpServer::Stdio(stdio) => {
                let env: Value = stdio.env.iter().map(|one| (&*one.name, &*one.value)).collect();
                named.insert(
                    stdio.name.clone(),
                    json!({"command": stdio.command, "args": stdio.args, "env": env}),
                )
            }
            McpServer::Http(http) => {
                named.insert(http.name.clone(), remote("http", &http.url, &http.headers))
            }
            McpServer::Sse(sse) => {
                named.insert(sse.name.clone(), remote("sse", &sse.url, &sse.headers))
            }
            _ => bail!("only stdio, HTTP and SSE MCP servers are supported"),
        };
    }
    Ok(serde_json::from_value(named.into())?)
}

pub(super) fn call(
    name: String,
    call: &ToolCall,
    kind: windlass::ToolKind,
    workspace: &Path,
) -> acp::ToolCall {
    use windlass::ToolKind::*;
    let kind = match kind {
        Read | List | Query => ToolKind::Read,
        Search => ToolKind::Search,
        Edit => ToolKind::Edit,
        Command | Check | Job => ToolKind::Execute,
        Fetch => ToolKind::Fetch,
        Plan | Memory | Delegate => ToolKind::Think,
        _ => ToolKind::Other,
    };
    let place = call.args["path"].as_str().map(|path| ToolCallLocation::new(workspace.join(path)));
    let announced = acp::ToolCall::new(name, call_line(&call.name, &call.args));
    announced.kind(kind).raw_input(call.args.clone()).locations(Vec::from_iter(place))
}

pub(super) fn outcome(observation: &Observation, workspace: &Path) -> ToolCallUpdateFields {
    let status = if observation.error.is_some() {
        ToolCallStatus::Failed
    } else {
        ToolCallStatus::Completed
    };
    let hunks = observation
        .diff
        .as_deref()
        .map(|diff| hunks(diff, workspace))
        .filter(|hunks| !hunks.is_empty());
    ToolCallUpdateFields::new()
        .status(status)
        .content(hunks.unwrap_or_else(|| vec![fenced(&observation.text)]))
}

pub(super) fn question(question: &Question, workspace: &Path) -> ToolCallUpdateFields {
    let (reason, detail) = (revealed(&question.reason), revealed(&question.detail));
    let mut content = hunks(&detail, workspace);
    if content.is_empty() {
        content.push(fenced(&detail));
    }
    content.insert(0, ContentBlock::from(reason).into());
    ToolCallUpdateFields::new().content(content)
}

pub(super) fn command(command: &CustomCommand) -> acp::AvailableCommand {
    let input = acp::UnstructuredCommandInput::new(&command.hint);
    acp::AvailableCommand::new(&command.name, &command.description)
        .input(acp::AvailableCommandInput::Unstructured(input))
}

pub(super) fn plan(items: &[PlanItem]) -> acp::Plan {
    let entries = items.iter().map(|item| {
        let status = match item.status {
            PlanStatus::Done => PlanEntryStatus::Completed,
            PlanStatus::InProgress => PlanEntryStatus::InProgress,
            _ => PlanEntryStatus::Pending,
        };
        PlanEntry::new(&item.step, PlanEntryPriority::Medium, status)
    });
    acp::Plan::new(entries.collect())
}

/// Editors render content as Markdown, and a tool's output must stay text.
pub(super) fn fenced(text: &str) -> ToolCallContent {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    ContentBlock::from(format!("{fence}\n{}\n{fence}", text.trim_end())).into()
}

/// One file's unified diff as the protocol wants it: the old and the new text of each hunk.
/// Anything that is not wholly such a diff gives none, so that it is shown as it is.
fn hunks(diff: &str, workspace: &Path) -> Vec<ToolCallContent> {
    let mut lines = diff.split_inclusive('\n');
    let (Some(old), Some(new)) = (
        lines.next().and_then(|line| line.strip_prefix("--- ")),
        lines.next().and_then(|line| line.strip_prefix("+++ ")),
    ) else {
        return vec![];
    };
    let mut sides: Vec<(String, String)> = vec![];
    let mut lines = lines.peekable();
    while let Some(line) = lines.next() {
        let is_unended = lines.next_if(|next| next.starts_with('\\')).is_some();
        let line = if is_unended { line.trim_end_matches('\n') } else { line };
        match (line.split_at_checked(1), sides.last_mut()) {
            // A lone carriage return may hide the mark of another line.
            _ if line.trim_end_matches(['\r', '\n']).contains('\r') => return vec![],
            (Some(("@", _)), _) => sides.push(Default::default()),
            (Some(("-", text)), Some((old, _))) => *old += text,
            (Some(("+", text)), Some((_, new))) => *new += text,
            (Some((" ", text)), Some((old, new))) => {
                [old, new].into_iter().for_each(|side| *side += text)
            }
            _ => return vec![],
        }
    }
    let path = workspace.join(new.strip_prefix("b/").unwrap_or(new).trim_end());
    let existed = !old.starts_with("/dev/null");
    sides
        .into_iter()
        .map(|(old, new)| Diff::new(&path, new).old_text(existed.then_some(old)).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_keeps_a_missing_last_newline_and_is_not_guessed_at() {
        let diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n\\ No newline at end of file\n+x\n";
        let sides = json!(hunks(diff, Path::new("/w")));
        assert_eq!(
            sides,
            json!([{"type": "diff", "path": "/w/f", "oldText": "x", "newText": "x\n"}])
        );
        assert!(hunks("--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+b\r+c\n", Path::new("/w")).is_empty());
    }

    #[test]
    fn links_become_paths_and_a_picture_needs_no_text() {
        let read = |blocks| message(serde_json::from_value(blocks).unwrap());
        let link =
            read(json!([{"type": "resource_link", "name": "a", "uri": "file:///w/a%20b.py"}]));
        assert_eq!(link.unwrap().text, "[a](/w/a b.py)");
        let picture = json!({"uri": "file:///p", "mimeType": "image/png", "blob": "AA=="});
        assert_eq!(
            read(json!([{"type": "resource", "resource": picture}])).unwrap().images.len(),
            1
        );
        assert!(read(json!([])).is_err());
    }
}
