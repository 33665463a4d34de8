//! The tools that a server lists, as a model can be told of them.

use rmcp::model::{PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient};
use windlass_core::json::schema::{self, Subset};
use windlass_core::{Access, ToolKind, ToolSpec, text};
use windlass_net::with_causes;

use super::incoming::{LEFT_OUT, PARSED_BYTES, parsed_size};

const MOST_PAGES: usize = 1000;
const PROSE_BYTES: usize = 4000;

/// Each tool by its own name, in their order: its spec, or why it has none.
pub(super) type Listing = Vec<(String, Result<ToolSpec, String>)>;

/// The server's tools, or only the `chosen` ones.
pub(super) async fn list(
    server: &Peer<RoleClient>,
    chosen: Option<&[String]>,
) -> Result<Listing, String> {
    let (mut listing, mut size, mut cursor) = (Listing::new(), 0, None);
    if server.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
        return Ok(listing);
    }
    for _ in 0..MOST_PAGES {
        let page = server.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)));
        let page = page.await.map_err(|error| format!("{}.", with_causes(&error)))?;
        for tool in page.tools {
            let spec = spec(&tool);
            size += parsed_size(&serde_json::to_string(&(&tool, &spec)).unwrap_or_default());
            if size > 2 * PARSED_BYTES {
                return Err("its list of tools is too large.".into());
            }
            if chosen.is_none_or(|names| names.iter().any(|name| *name == tool.name)) {
                listing.push((tool.name.into(), spec));
            }
        }
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            for name in chosen.into_iter().flatten() {
                if !listing.iter().any(|(listed, _)| listed == name) {
                    let why = "`enabledTools` names it, but the server has no such tool";
                    listing.push((name.clone(), Err(why.into())));
                }
            }
            listing.sort_by(|a, b| a.0.cmp(&b.0));
            return Ok(listing);
        }
    }
    Err(format!("its list of tools has over {MOST_PAGES} pages."))
}

fn spec(tool: &Tool) -> Result<ToolSpec, String> {
    if let Some(why) = tool.meta.as_ref().and_then(|meta| meta.get(LEFT_OUT)?.as_str()) {
        return Err(why.into());
    }
    let parameters = schema::rewrite(&tool.input_schema.as_ref().clone().into(), Subset::Common);
    let parameters = parameters.map_err(|why| why.to_string())?;
    let description = prose(tool.description.as_deref().unwrap_or(&tool.name));
    let only_reads = tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
    let access = if only_reads { Access::Read } else { Access::Write };
    Ok(ToolSpec::new(&*tool.name, description, parameters, access).kind(ToolKind::External))
}

/// A server's words for the model, within a bound.
pub(super) fn prose(words: &str) -> String {
    match text::head(words.trim(), PROSE_BYTES) {
        start if start.len() < words.trim().len() => format!("{start} [The rest is cut.]"),
        all => all.into(),
    }
}
