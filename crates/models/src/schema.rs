//! A tool as a provider is told of it. Calls are still checked against its own schema.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use windlass_core::ToolSpec;
use windlass_core::json::schema::{self, Subset};

use crate::history::wire_name;

/// A tool as it is offered.
#[derive(Serialize)]
pub(crate) struct Function<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) description: &'a str,
    pub(crate) parameters: Value,
}

/// `None` if the tool's schema is unusable. `plain` keeps to Gemini's subset.
pub(crate) fn function(tool: &ToolSpec, plain: bool) -> Option<Function<'_>> {
    let subset = if plain { Subset::Plain } else { Subset::Common };
    let parameters = schema::rewrite(&tool.parameters, subset).ok()?;
    Some(Function { name: wire_name(&tool.name), description: &tool.description, parameters })
}
