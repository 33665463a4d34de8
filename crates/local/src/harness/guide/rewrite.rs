//! Changing a short file: the model writes it anew in a code block, and the tests judge that.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_core::{Block, ErrorCode};

use super::words::has_more;
use super::{Next, Notes, Voice};
use crate::error::Result;
use crate::harness::grammar::literal;

const TRIES: usize = 3;
/// A longer file takes minutes to write out, and comes back with parts missing.
const LONGEST_BYTES: usize = 1500;
const PATH: &str = r#"start: "The file to write is `" /[^`\s]{1,200}`/"#;
const CODE: &str = r"/(([^`\n].*)?\n)+```/";

pub(super) fn next(voice: &mut Voice, notes: &Notes) -> Result<Next> {
    let (writes, tests) = (notes.calls_of("write_file"), notes.calls_of("run_test"));
    let test = notes.has_tool("run_test").then(|| Block::call("run_test", json!({})));
    if !notes.has_tool("write_file") || writes.iter().any(|(_, seen)| seen.error.is_some()) {
        return Ok(Next::Menu);
    }
    match tests.last() {
        _ if writes.is_empty() => {}
        Some((_, seen)) if seen.error.is_none() => return Ok(report(notes)),
        Some(_) if writes.len() < TRIES => {}
        // With no tests, only the model can tell whether there is more to do.
        _ => return Ok(Next::Menu),
    }
    let said = voice.say(&notes.chat(include_str!("prompts/which_file.txt")), PATH)?;
    let Some(path) = said.as_ref().and_then(|said| said.split('`').nth(1)) else {
        return Ok(Next::Menu);
    };
    let Some(old) = rewritable(notes, path) else { return Ok(Next::Menu) };

    let turns = notes.chat(&include_str!("prompts/rewrite.txt").replace("{path}", path));
    let fence = format!("{} /[a-z]*\\n/ {CODE}", literal("```"));
    // Asked for code at once, the model may only copy it. Made to name the fault first, it seldom does.
    let leads = ["", r#""The problem is" /.{10,300}\n/ "\nHere is the corrected file:\n\n""#];
    for lead in leads {
        let said = voice.say(&turns, &format!("start: {lead} {fence}"))?;
        let Some(new) = said.as_deref().and_then(code) else { break };
        let is_known = |text: &str| text.split_whitespace().eq(new.split_whitespace());
        let is_old = notes.calls_of("read_file").iter().any(|(_, seen)| is_known(&seen.text))
            || writes.iter().any(|(call, _)| call.args["content"].as_str().is_some_and(is_known));
        if !is_old && new.len() >= old.len() / 2 {
            let write = Block::call("write_file", json!({"path": path, "content": new}));
            return Ok(Next::Step([write].into_iter().chain(test).collect()));
        }
    }
    Ok(Next::Menu)
}

/// What was done. The notes no longer hold the old text, so the model could only guess at more.
fn report(notes: &Notes) -> Next {
    let writes = notes.calls_of("write_file");
    let paths: BTreeSet<_> =
        writes.iter().filter_map(|(call, _)| call.args["path"].as_str()).collect();
    let text =
        include_str!("prompts/report.txt").replace("{paths}", &Vec::from_iter(paths).join(", "));
    Next::Step(vec![Block::text(text.trim_end())])
}

/// The text that writing `path` would replace, if the model has all of it in view.
pub(super) fn rewritable<'a>(notes: &Notes<'a>, path: &str) -> Option<&'a str> {
    let is_missing = notes.calls_of("read_file").iter().any(|(call, seen)| {
        call.args["path"] == path && seen.error == Some(ErrorCode::FileNotFound)
    });
    let text = notes.files().get(path).copied().or(is_missing.then_some(""))?;
    (text.len() <= LONGEST_BYTES && !has_more(text) && !text.contains("```")).then_some(text)
}

/// The text of the code block that ends `said`.
fn code(said: &str) -> Option<&str> {
    let (_, block) = said.strip_suffix("```")?.rsplit_once("```")?;
    Some(block.split_once('\n')?.1)
}
