//! Two tools that stand in for many: one finds a tool and shows its schema, the other calls it.
//!
//! The tools on offer stay the same however many are found, so the provider's cache keeps hitting.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_core::{Access, ErrorCode, Observation, ToolKind, ToolSpec, text};
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

const SEARCH: &str = "mcp_search";
const CALL: &str = "mcp_call";
/// Up to both of these, every schema is sent with each request.
const FEW_TOOLS: usize = 40;
const FEW_BYTES: usize = 64 << 10;
/// The room for tools' names in the search's own description.
const NAMES_BYTES: usize = 2000;
const SHOWN_WHOLE: usize = 5;
const SHOWN_BY_NAME: usize = 30;

/// A tool, and the name of its server.
pub(super) struct Listed {
    pub(super) server: String,
    pub(super) spec: ToolSpec,
}

pub(super) fn is_needed(tools: &[Listed]) -> bool {
    let bytes = |it: &Listed| it.spec.description.len() + it.spec.parameters.to_string().len();
    tools.len() > FEW_TOOLS || tools.iter().map(bytes).sum::<usize>() > FEW_BYTES
}

pub(super) fn tools(listed: Vec<Listed>) -> [Arc<dyn Tool>; 2] {
    [Arc::new(Search(listed)), Arc::new(Dispatch)]
}

struct Search(Vec<Listed>);

impl Search {
    /// Each server, with as many of its tools' names as its share of the room holds.
    fn overview(&self) -> String {
        let servers: Vec<_> = self.0.chunk_by(|a, b| a.server == b.server).collect();
        let line = |tools: &&[Listed]| {
            let server = &tools[0].server;
            let names = tools.iter().map(|it| &it.spec.name);
            let names = names.map(|name| name.splitn(3, "__").last().unwrap_or(name));
            let names = names.collect::<Vec<_>>().join(" ");
            let names = text::one_line(&names, NAMES_BYTES / servers.len());
            format!("\n{server} ({} tools): {names}", tools.len())
        };
        servers.iter().map(line).collect()
    }

    /// The tools that match, best first. A rare word counts for more, and more in a name.
    fn ranked(&self, query: &str) -> Vec<&ToolSpec> {
        let query = query.to_lowercase();
        let searched = |Listed { spec, .. }: &Listed| {
            let rest = format!("{} {}", spec.description, spec.parameters["properties"]);
            (spec.name.to_lowercase(), rest.to_lowercase())
        };
        let texts: Vec<_> = self.0.iter().map(searched).collect();
        let mut scores = vec![0.0; texts.len()];
        let words = query.split(|c: char| !c.is_alphanumeric());
        for word in words.chain(query.split_whitespace()).filter(|it| !it.is_empty()).take(64) {
            // This finds `issue` by "issues".
            let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
            let weigh = |(name, rest): &(String, String)| match () {
                () if name == word || name.ends_with(&format!("__{word}")) => 8.0,
                () if name.split(['_', '-']).any(|part| part == word || part == stem) => 4.0,
                () if name.contains(stem) => 3.0,
                () => f64::from(u8::from(rest.contains(stem))),
            };
            let weights: Vec<f64> = texts.iter().map(weigh).collect();
            let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
            let rarity = (1.0 + texts.len() as f64 / holders as f64).ln();
            scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
        }
        let mut found: Vec<_> = scores.into_iter().zip(&self.0).filter(|it| it.0 > 0.0).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().map(|(_, it)| &it.spec).collect()
    }
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        let description = format!(
            "Finds tools of the user's MCP servers by words in their names and descriptions, and \
             shows their arguments. Then call one with {CALL}, as mcp__SERVER__TOOL. The servers:{}",
            self.overview()
        );
        let query = json!({"type": "string", "description": "A few words, or a tool's name."});
        let schema =
            json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
        ToolSpec::new(SEARCH, description, schema, Access::Read)
    }

    async fn call(&self, args: Value, _: CallContext) -> Result<Observation, ToolError> {
        let found = self.ranked(args["query"].as_str().unwrap_or_default());
        if found.is_empty() {
            let names: Vec<&str> = self.0.iter().map(|it| it.spec.name.as_str()).collect();
            return Ok(format!("No tool matches. These are all:\n{}", names.join("\n")).into());
        }
        let mut told =
            format!("{} of {} tools match. The best first:\n", found.len(), self.0.len());
        for (place, ToolSpec { name, description, parameters, .. }) in found.iter().enumerate() {
            told += &match place {
                ..SHOWN_WHOLE => format!("\n{name}: {description}\nArguments: {parameters}\n"),
                SHOWN_WHOLE..SHOWN_BY_NAME => {
                    format!("\n{name}: {}", text::one_line(description, 80))
                }
                _ => break,
            };
        }
        if found.len() > SHOWN_WHOLE {
            told += "\n\nSearch for a tool's name to see its arguments.";
        }
        Ok(told.into())
    }
}

/// The core turns a call of this into a call of the tool that it names, before anything judges it.
struct Dispatch;

#[async_trait]
impl Tool for Dispatch {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string", "description": "The tool's whole name."},
            "arguments": {"type": "object", "description": "Its arguments.", "additionalProperties": true},
        }});
        let description = format!("Calls a tool that {SEARCH} has found.");
        ToolSpec::new(CALL, description, schema, Access::Read).kind(ToolKind::Dispatch)
    }

    async fn call(&self, _: Value, _: CallContext) -> Result<Observation, ToolError> {
        let message = format!("`name` must be that of a tool that {SEARCH} has found.");
        Err(ToolError::new(ErrorCode::InvalidArguments, message))
    }
}
