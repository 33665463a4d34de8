//! `list_files`: every path if they fit, and else the shape of the tree.

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Observation, ToolKind};
use windlass_runtime::ToolError;

use super::action::Action;
use super::bounds::Bounds;
use super::file_call::FileCall;
use super::page;
use super::walk::{Walk, Walked};
use crate::counted;

const TIME: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// Directory; default: the workspace
    path: Option<String>,
    /// Such as *.py
    glob: Option<String>,
}

impl Action for List {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "List files recursively, except those in .gitignore.";
    const KIND: ToolKind = ToolKind::List;

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }

    fn run(&self, call: &FileCall) -> Result<Observation, ToolError> {
        let FileCall { bounds, place, context, .. } = call;
        let (paths, walked) =
            paths(&Walk::new(call, &place.real, TIME).glob(self.glob.as_deref())?, bounds)?;
        let mut notes = walked.notes();
        if paths.is_empty() {
            let matching = self.glob.as_ref().map(|glob| format!(" matching {glob}"));
            let text = format!("No files{} in {}", matching.unwrap_or_default(), place.name);
            return Ok(page::nothing(text, &notes, walked.is_partial()));
        }
        let room = page::room(context);
        let top = if place.name == "." { 0 } else { place.name.matches('/').count() + 1 };
        let too_long = page::fitting(&paths, room) < paths.len();
        let Some(outline) = too_long.then(|| outline(&paths, top, room)).flatten() else {
            return Ok(page::first(context, &paths, notes, walked.is_partial()));
        };
        let full_bytes = page::save(context, paths.join("\n"));
        let whole = full_bytes.map(|_| format!(", or read_file \"{}\"", context.id().handle()));
        let (count, whole) = (paths.len(), whole.unwrap_or_default());
        notes.insert(0, format!("{count} files. For their names, list one directory{whole}."));
        let mut observation = Observation::new(page::noted(outline.join("\n"), &notes));
        (observation.full_bytes, observation.facts.cut) = (full_bytes, true);
        Ok(observation)
    }
}

/// The files below `dir` in about `bytes`, and how many there are, if that is known.
pub(super) fn overview(bounds: &Bounds, dir: &Path, bytes: usize) -> (String, Option<usize>) {
    let walk = Walk::outside_call(bounds, dir, Duration::from_secs(1));
    let (paths, walked) = paths(&walk, bounds).unwrap_or_default();
    let (shown, mut notes) = (page::fitting(&paths, bytes), walked.notes());
    let top = dir.strip_prefix(&bounds.root).map_or(0, |dir| dir.components().count());
    let outline = (shown < paths.len()).then(|| outline(&paths, top, bytes)).flatten();
    if outline.is_none() && shown < paths.len() {
        notes.push(format!("{shown} of {} files.", paths.len()));
    }
    let text = page::noted(outline.as_deref().unwrap_or(&paths[..shown]).join("\n"), &notes);
    (text, (!walked.is_partial()).then_some(paths.len()))
}

fn paths(walk: &Walk, bounds: &Bounds) -> Result<(Vec<String>, Walked), ToolError> {
    let (found, paths) = mpsc::channel();
    let walked =
        walk.run(|| |entry| found.send(bounds.name(entry.path())).map_err(io::Error::other))?;
    let mut paths: Vec<String> = paths.try_iter().collect();
    paths.sort_unstable();
    Ok((paths, walked))
}

/// The sorted `paths` to the greatest depth that fits, with deeper directories counted instead.
/// They all share their first `top` parts.
fn outline(paths: &[String], top: usize, room: usize) -> Option<Vec<String>> {
    fn folder(path: &str, depth: usize) -> &str {
        path.match_indices('/').nth(depth).map_or(path, |(at, _)| &path[..=at])
    }
    let folded = |depth| -> Vec<String> {
        let groups = paths.chunk_by(|a, b| folder(a, depth) == folder(b, depth));
        let line = |group: &[String]| match group {
            [only] => only.clone(),
            _ => format!("{} ({})", folder(&group[0], depth), counted(group.len(), "file")),
        };
        groups.map(line).collect()
    };
    let fits = |lines: &Vec<String>| page::fitting(lines, room) == lines.len();
    // One line alone would only repeat the question.
    (top..).map(folded).take_while(fits).last().filter(|lines| lines.len() > 1)
}
