//! A subdirectory's own `AGENTS.md`, which the model is given when its work first reaches there.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use windlass_core::{Observation, RunId, ToolKind, ToolSpec};
use windlass_runtime::{CallContext, RunInfo, Tool, ToolError, async_trait};

use super::bounds::Bounds;
use crate::{blocking, conventions, disk, lock};

/// A file tool that has news of the rules in the directories on its paths.
pub(super) struct WithRules {
    tool: Arc<dyn Tool>,
    bounds: Arc<Bounds>,
    max_tokens: u64,
    due: Mutex<HashMap<RunId, Vec<String>>>,
}

impl WithRules {
    pub(super) fn around(
        tool: Arc<dyn Tool>,
        bounds: &Arc<Bounds>,
        max_tokens: u64,
    ) -> Arc<dyn Tool> {
        Arc::new(Self { tool, bounds: bounds.clone(), max_tokens, due: Mutex::default() })
    }
}

#[async_trait]
impl Tool for WithRules {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let paths = args["path"].as_str().into_iter().chain(ToolKind::Edit.edited_paths(&args));
        let paths: BTreeSet<PathBuf> = paths.map(PathBuf::from).collect();
        let (bounds, max_tokens) = (self.bounds.clone(), self.max_tokens);
        let find = move || paths.iter().flat_map(|it| rules_on(it, &bounds, max_tokens)).collect();
        let rules: Vec<String> = blocking(find).await;
        let run = context.run().id.clone();
        let observation = self.tool.call(args, context).await?;
        if !rules.is_empty() {
            lock(&self.due).entry(run).or_default().extend(rules);
        }
        Ok(observation)
    }

    fn news(&self, run: &RunInfo) -> Vec<String> {
        // The record is of the text, so rules that are changed are given again.
        let is_new = |rules: &String| {
            let record = run.dir.join("rules").join(&blake3::hash(rules.as_bytes()).to_hex()[..24]);
            !record.exists() && disk::note(&record, "").is_ok()
        };
        lock(&self.due).remove(&run.id).into_iter().flatten().filter(is_new).collect()
    }

    fn forget(&self, run: &RunInfo) {
        let _ = std::fs::remove_dir_all(run.dir.join("rules"));
    }
}

/// The rules of each directory below the workspace on the way to `path`, the outermost first.
fn rules_on(path: &Path, bounds: &Bounds, max_tokens: u64) -> Vec<String> {
    let real = bounds.resolve(path).unwrap_or_default();
    let (mut dir, mut rules) = (bounds.root.clone(), vec![]);
    let parts = real.strip_prefix(&bounds.root).into_iter().flatten();
    // A dependency's rules are for its own developers.
    for part in parts.take_while(|part| *part != "node_modules" && *part != "site-packages") {
        dir.push(part);
        rules.extend(conventions::rules_below(&bounds.root, &dir, &bounds.hidden, max_tokens));
    }
    rules
}
