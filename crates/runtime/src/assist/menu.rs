//! What a small model may do at this step.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;
use windlass_core::{Context, ErrorCode, ToolKind, ToolSpec};

use super::done::{Done, calls, is_miss, lines_known, stale_looks};
use super::files;
use super::view::{FINISH, finish, slim};
use super::wording::replaces_text;
use crate::Request;

/// After this many calls that showed nothing, the next is no likelier to.
const MOST_MISSES: usize = 4;

/// All that the request allows.
pub(super) fn all(request: &Request) -> Vec<ToolSpec> {
    let acting = request.context.tools().iter().filter(|_| !request.must_answer).map(slim);
    acting.chain((!request.must_call).then(finish)).collect()
}

/// What of that makes sense after the calls that are `done`.
pub(super) fn narrowed(request: &Request, done: &[Done]) -> Vec<ToolSpec> {
    let mut tools = all(request);
    // One look that found nothing proves nothing: more often than not, the look was wrong.
    let is_first_miss = done.split_last().is_some_and(|(last, earlier)| {
        is_miss(last) && !earlier.iter().any(|old| old.0.name == last.0.name && is_miss(old))
    });
    let may_end = request.must_answer || !is_first_miss;
    let has_database = tools.iter().any(|tool| tool.kind == ToolKind::Query);
    tools.retain_mut(|tool| {
        match tool.kind {
            // It would run its SQL in the shell.
            ToolKind::Command => return !(done.is_empty() && has_database),
            ToolKind::GiveUp => return !done.is_empty() && may_end,
            _ if tool.name == FINISH => return may_end,
            // A result that was cut says how to read on.
            ToolKind::Read if done.last().is_some_and(|(.., seen)| seen.facts.cut) => {
                let whole = request.context.tools().iter().find(|whole| whole.name == tool.name);
                if let Some(offset) =
                    whole.and_then(|it| it.parameters.pointer("/properties/offset"))
                {
                    tool.parameters["properties"]["offset"] = offset.clone();
                }
            }
            _ if replaces_text(tool) => {
                let lines = lines_seen(request.context);
                tool.parameters["properties"]["old"] =
                    json!({"type": "string", "pattern": whole_lines(&lines)});
                return !lines.is_empty();
            }
            _ => {}
        }
        true
    });
    let miss = done.last().filter(|last| is_miss(last));
    // Told of similar paths, it would still ask for the one that is not there.
    if let Some(paths) = miss.and_then(similar_paths) {
        let opening = tools.iter_mut().filter(|it| it.kind == ToolKind::Read);
        for path in opening.filter_map(|it| it.parameters.pointer_mut("/properties/path")) {
            path["pattern"] = json!(format!("^{paths}$"));
        }
    }
    let is_lost = miss.is_some() && done.iter().filter(|it| is_miss(it)).count() >= MOST_MISSES;
    if is_lost || stale_looks(done) >= 2 {
        wind_up(&mut tools);
    }
    // After a query that fails, a small model searches the files for the table, or takes the error
    // for the answer.
    if let Some((_, Some(query), seen)) = miss.filter(|_| !request.must_answer)
        && query.kind == ToolKind::Query
    {
        let has_way_on =
            tools.iter().any(|it| matches!(it.kind, ToolKind::Query | ToolKind::GiveUp));
        tools.retain(|tool| match tool.kind {
            ToolKind::Query | ToolKind::GiveUp => true,
            _ => tool.name == FINISH && (seen.error.is_none() || !has_way_on),
        });
    }
    // Having searched a database's file in vain, it would say that the data is not there.
    let is_query = |tool: &ToolSpec| tool.kind == ToolKind::Query;
    if has_database && miss.is_some() && !done.iter().any(|it| it.1.is_some_and(is_query)) {
        tools.retain(is_query);
    }
    // A database that the user has given is the likeliest place to look, and a command that fails
    // the best start.
    let is_start = |tool: &ToolSpec| done.is_empty() && tool.kind == ToolKind::Command;
    tools.sort_by_key(|tool| (tool.kind != ToolKind::Query, !is_start(tool)));
    tools
}

/// Leaves a model that goes round in circles only the ways to end: it has all that it will get.
pub(super) fn wind_up(tools: &mut Vec<ToolSpec>) {
    if tools.iter().any(|tool| tool.name == FINISH) {
        tools.retain(|tool| {
            tool.name == FINISH || tool.kind == ToolKind::GiveUp || replaces_text(tool)
        });
    }
}

/// The lines of the files that the model has read, found or written, but for those that its edits
/// have taken out of a file that it knows whole.
fn lines_seen(context: &Context) -> BTreeSet<&str> {
    let done = calls(context, context.messages());
    let files = files::versions(&done);
    let has = |text: &String, line: &str| text.lines().any(|it| it.trim_start() == line);
    let is_gone = |line: &&str| {
        files.values().flatten().any(|text| has(text, line))
            && !files.values().filter_map(|texts| texts.last()).any(|text| has(text, line))
    };
    // A search or a part of a file may have shown the same line elsewhere.
    let is_partial = |(call, tool, seen): &Done| match tool.map(|tool| tool.kind) {
        Some(ToolKind::Read) => seen.facts.cut || call.args.get("offset").is_some(),
        kind => kind == Some(ToolKind::Search),
    };
    let still = |entry| {
        lines_known(entry).into_iter().filter(move |line| is_partial(entry) || !is_gone(line))
    };
    done.iter().flat_map(still).collect()
}

/// A regex for a run of these lines, however indented. A model that is free to name the text to
/// replace misremembers it, or takes a piece that occurs twice.
fn whole_lines(lines: &BTreeSet<&str>) -> String {
    let line = format!(r"[ \t]*{}", one_of(lines));
    format!(r"^{line}(\n[ \t\n]*{line})*$")
}

/// A regex for the other paths of that name, if a call has failed to find its file and names some.
fn similar_paths((call, _, seen): &Done) -> Option<String> {
    let asked =
        call.args["path"].as_str().filter(|_| seen.error == Some(ErrorCode::FileNotFound))?;
    let name = Path::new(asked).file_name()?;
    let listed = seen.text.trim_end().rsplit(": ").next()?.split(", ");
    let paths =
        BTreeSet::from_iter(listed.filter(|it| *it != asked && Path::new(it).ends_with(name)));
    (!paths.is_empty()).then(|| one_of(&paths))
}

fn one_of(texts: &BTreeSet<&str>) -> String {
    let escape = |c: char| if r"\.+*?()|[]{}^$".contains(c) { format!(r"\{c}") } else { c.into() };
    let texts: Vec<String> = texts.iter().map(|text| text.chars().map(escape).collect()).collect();
    format!("({})", texts.join("|"))
}
