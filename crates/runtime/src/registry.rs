//! An agent's tools by name, and the check of arguments against their schemas.

pub(crate) mod arguments;

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::Value;
use windlass_core::{ErrorCode, Event, NoticeKind, ToolSpec, json, text};

use crate::{Error, RunInfo, Tool, ToolError};

const MOST_PROBLEMS: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Registry(Vec<Arc<Entry>>);

pub(crate) struct Entry {
    pub(crate) spec: ToolSpec,
    pub(crate) tool: Arc<dyn Tool>,
    /// Compiled at first use. A schema that does not compile leaves the check to its tool.
    validator: OnceLock<Option<Validator>>,
}

impl Registry {
    pub(crate) fn add(&mut self, tool: Arc<dyn Tool>) -> Result<(), Error> {
        let spec = tool.spec();
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !(1..=64).contains(&spec.name.len()) || !spec.name.chars().all(allowed) {
            return Err(Error::ToolName(spec.name));
        }
        if self.get(&spec.name).is_some() {
            return Err(Error::DuplicateTool(spec.name));
        }
        self.0.push(Arc::new(Entry { spec, tool, validator: OnceLock::new() }));
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.0.iter().find(|entry| entry.spec.name == name)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.0.iter()
    }

    /// The notice of what the tools have to tell, if anything.
    pub(crate) fn news(&self, run: &RunInfo) -> Option<Event> {
        let news: Vec<String> = self.0.iter().flat_map(|entry| entry.tool.news(run)).collect();
        (!news.is_empty()).then(|| NoticeKind::News.event(&news.join("\n")))
    }

    pub(crate) fn running(&self, run: &RunInfo) -> Vec<String> {
        self.0.iter().flat_map(|entry| entry.tool.running(run)).collect()
    }

    pub(crate) async fn close(&self, run: &RunInfo) {
        for entry in &self.0 {
            entry.tool.close(run).await;
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&ToolSpec) -> bool) {
        self.0.retain(|entry| keep(&entry.spec));
    }
}

impl Entry {
    /// The arguments to run with: as given, or with their spellings and types put right.
    pub(crate) fn check(&self, mut args: Value) -> Result<Value, ToolError> {
        let Self { spec, validator, .. } = self;
        let validator = validator.get_or_init(|| jsonschema::validator_for(&spec.parameters).ok());
        arguments::respell(&mut args, spec);
        if validator.as_ref().is_some_and(|validator| !validator.is_valid(&args)) {
            coerce(&mut args, &spec.parameters);
            // A list that came as a string only now shows its spellings.
            arguments::respell(&mut args, spec);
        }
        let problems =
            arguments::refusal(&args, spec).or_else(|| problems(validator.as_ref()?, &args));
        let Some(problems) = problems else { return Ok(args) };
        let message = format!("{problems}. Mend the arguments and call {} again.", spec.name);
        Err(ToolError::new(ErrorCode::InvalidArguments, message))
    }
}

/// What is wrong with `value`, naming each field.
pub(crate) fn problems(validator: &Validator, value: &Value) -> Option<String> {
    let each = validator.iter_errors(value).take(MOST_PROBLEMS).map(|error| {
        let problem = text::ends(&error.to_string(), 300);
        match error.instance_path().as_str().strip_prefix('/') {
            Some(field) => format!("`{field}`: {problem}"),
            None => problem,
        }
    });
    Some(each.collect::<Vec<_>>().join("; ")).filter(|all| !all.is_empty())
}

/// Parses a string where the schema wants another type, and drops a null that stands for "unset".
pub(crate) fn coerce(value: &mut Value, schema: &Value) {
    let wants = |name: &str| match &schema["type"] {
        Value::Array(types) => types.iter().any(|one| one == name),
        one => one == name,
    };
    if let Value::String(text) = value
        && !schema["type"].is_null()
        && !wants("string")
        && !json::is_too_wide(text)
        && let Ok(parsed) = serde_json::from_str(text)
        // It lies inside the other arguments, and the journal must still be able to hold it.
        && json::depth(&parsed) <= json::MAX_DEPTH / 2
    {
        *value = parsed;
    }
    match value {
        Value::Number(number) if wants("integer") && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => {
            let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
            fields.retain(|key, field| !field.is_null() || required.iter().any(|name| name == key));
            fields.iter_mut().for_each(|(key, field)| coerce(field, &schema["properties"][key]));
        }
        _ => {}
    }
}
