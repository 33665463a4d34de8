//! `apply_patch`: changes to several files, made all or none, under the guards of `edit_file`.

mod hunk;
mod parse;
mod plan;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Access, Observation, ToolKind, patch};
use windlass_runtime::{CallContext, FnTool, Secrets, Tool, ToolError};

use self::parse::{Action, Section, parse};
use self::plan::{Draft, Failure};
use super::action::{admit, ask_if_outside, explained};
use super::bounds::{Bounds, Place};
use super::change::{Change, check_consent};
use super::failures::invalid;
use super::file_call::FileCall;
use super::{consent, near, seen};
use crate::{blocking, disk};

pub(super) const NAME: &str = "apply_patch";
const MAX_FILES: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Patch {
    input: String,
}

pub(super) fn tool(bounds: &Arc<Bounds>) -> Arc<dyn Tool> {
    let bounds = bounds.clone();
    let call = move |Patch { input }, context| call(input.into(), bounds.clone(), context);
    let tool = FnTool::with_context(NAME, include_str!("patch/description.txt"), call);
    Arc::new(tool.kind(ToolKind::Edit))
}

/// The diff of each file that `input` would change.
pub(super) fn preview(input: &str, bounds: &Bounds) -> Option<Vec<(Place, String)>> {
    let Targets { paths, indices } = Targets::of(input, bounds).ok()?;
    let places = paths.iter().map(|path| bounds.locate(path, Access::Write).ok());
    let places: Vec<Place> = places.collect::<Option<_>>()?;
    let drafts = places.iter().map(|place| Draft::new(place, None).ok());
    let mut drafts: Vec<Draft<'_>> = drafts.collect::<Option<_>>()?;
    plan::apply(&parse(input).ok()?, &mut drafts, |path| indices[path], &Secrets::default())
        .ok()?;
    let changes: Vec<_> = drafts.iter().map(|draft| draft.change().ok()).collect::<Option<_>>()?;
    let diff = |(place, change): (Place, Option<Change>)| {
        change?.diff(&place.name).map(|diff| (place, diff))
    };
    Some(places.into_iter().zip(changes).filter_map(diff).collect())
}

/// The files of a patch, each once however its paths are spelt.
struct Targets {
    paths: Vec<String>,
    indices: HashMap<String, usize>,
}

impl Targets {
    fn of(input: &str, bounds: &Bounds) -> Result<Self, ToolError> {
        for Section { path, action } in parse(input)? {
            // The tools follow a link, so they would remove what it leads to.
            let removes =
                matches!(action, Action::Delete | Action::Update { move_to: Some(_), .. });
            if removes && bounds.unresolved(path).is_symlink() {
                return Err(invalid(format!(
                    "{path} is a link. Remove or move it with a command."
                )));
            }
        }
        let (mut paths, mut indices, mut reals) = (vec![], HashMap::new(), HashMap::new());
        for path in patch::paths(input) {
            let real = bounds.locate(path, Access::Write)?.real;
            if path.ends_with('/') || paths.len() > MAX_FILES {
                return Err(invalid(format!(
                    "a patch names up to {MAX_FILES} files, no directory."
                )));
            }
            let index = reals.entry(real).or_insert_with(|| {
                paths.push(path.to_owned());
                paths.len() - 1
            });
            indices.insert(path.to_owned(), *index);
        }
        Ok(Self { paths, indices })
    }
}

async fn call(
    input: Arc<str>,
    bounds: Arc<Bounds>,
    context: CallContext,
) -> Result<Observation, ToolError> {
    let text = input.clone();
    let admit = move || {
        let approved = consent::approved_state(&context);
        let Targets { paths, indices } = Targets::of(&text, &bounds)?;
        let admit = |path: &String| {
            admit(path, Access::Write, bounds.clone(), context.clone(), approved.clone())
        };
        let calls = paths.iter().map(admit).collect::<Result<Vec<_>, _>>()?;
        let asks = calls.iter().any(|call| call.place.outside);
        let diffs = asks.then(|| preview(&text, &bounds)).flatten().unwrap_or_default();
        Ok::<_, ToolError>((calls, indices, diffs))
    };
    let (calls, indices, diffs) = blocking(admit).await?;
    for call in &calls {
        let diff = diffs.iter().find(|(place, _)| place.real == call.place.real);
        ask_if_outside(call, Access::Write, diff.map(|(_, diff)| diff.clone())).await?;
    }
    blocking(move || {
        apply(&parse(&input)?, &calls, &indices).map_err(|(at, error)| {
            let mut error = explained(error, &calls[at]);
            error.message.insert_str(0, "the patch was not applied: ");
            error
        })
    })
    .await
}

fn apply(
    sections: &[Section<'_>],
    calls: &[FileCall],
    indices: &HashMap<String, usize>,
) -> Result<Observation, Failure> {
    let _locks = lock(calls)?;
    let mut drafts = vec![];
    for (at, call) in calls.iter().enumerate() {
        let draft =
            check_consent(call).and_then(|()| Draft::new(&call.place, seen::encoding(call)));
        drafts.push(draft.map_err(|error| (at, error))?);
    }
    plan::apply(sections, &mut drafts, |path| indices[path], calls[0].context.secrets())?;

    let mut steps = vec![];
    for (at, (call, draft)) in calls.iter().zip(&drafts).enumerate() {
        steps.extend(Step::checked(at, call, draft).map_err(|error| (at, error))?);
    }
    // If the process dies in between, a file that moves is in both places rather than in none.
    steps.sort_by_key(|step| step.change.removes);
    for (done, step) in steps.iter().enumerate() {
        if let Err(mut error) = step.change.write(step.call) {
            for step in steps[..done].iter().rev().filter(|step| step.take_back().is_err()) {
                let name = &step.call.place.name;
                error.message += &format!(" But {name} was changed, and could not be put back.");
            }
            return Err((step.at, error));
        }
        // The content is there, so a mode that can't be set is no reason to take it back.
        let _ = step.new_mode.clone().map(|mode| fs::set_permissions(&step.call.place.real, mode));
    }

    let (mut all, mut reports) = (Observation::default(), vec![]);
    for Step { call, change, .. } in &steps {
        let one = change.observation(call, change.diff(&call.place.name).unwrap_or_default());
        reports.push(one.text);
        all.changed.extend(one.changed);
        all.diff.get_or_insert_default().extend(one.diff);
    }
    all.text =
        if steps.is_empty() { "The patch changes nothing.".into() } else { reports.join("\n") };
    Ok(all)
}

/// Locks each directory once, and in one order, so that two patches can't wait for each other.
fn lock(calls: &[FileCall]) -> Result<Vec<fs::File>, Failure> {
    let dirs = calls.iter().enumerate().map(|(at, call)| (call.place.real.parent(), at));
    let mut locks = vec![];
    for at in dirs.collect::<BTreeMap<Option<&Path>, usize>>().into_values() {
        match disk::lock_beside(&calls[at].place.real) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            locked => locks.extend(locked.map_err(|error| (at, calls[at].place.failure(error)))?),
        }
    }
    Ok(locks)
}

/// The change of one file.
struct Step<'a> {
    at: usize,
    call: &'a FileCall,
    change: Change,
    old_mode: Option<Permissions>,
    new_mode: Option<Permissions>,
}

impl<'a> Step<'a> {
    fn checked(
        at: usize,
        call: &'a FileCall,
        draft: &Draft<'_>,
    ) -> Result<Option<Self>, ToolError> {
        let Some(mut change) = draft.change()? else { return Ok(None) };
        if draft.is_overwritten {
            change.check_seen(call)?;
        }
        change.check(call)?;
        change.report.extend(near::twin(call));
        let old_mode = fs::metadata(&call.place.real).ok().map(|file| file.permissions());
        Ok(Some(Self { at, call, change, old_mode, new_mode: draft.inherited_mode() }))
    }

    fn take_back(&self) -> io::Result<()> {
        let path = &self.call.place.real;
        let Some((before, mode)) = self.change.before.as_ref().zip(self.old_mode.clone()) else {
            return fs::remove_file(path);
        };
        let was_seen = seen::state(self.call) == seen::Seen::Current;
        disk::replace(path, &before.bytes, disk::PRIVATE)?;
        seen::keep(self.call, seen::stamp_of(path, &before.bytes).filter(|_| was_seen));
        fs::set_permissions(path, mode)
    }
}
