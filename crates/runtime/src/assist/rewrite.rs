//! A function that fails is mended by writing it again.
//!
//! A small model that has to name the faulty line mostly names a wrong one. Writing all of the
//! function, it often gets it right.

use std::collections::BTreeMap;

use serde_json::json;
use windlass_core::{Block, Finish, ModelError, Reply, ToolSpec};

use super::done::Done;
use super::function::{self, Function};
use super::indent::margin;
use super::talk::Talk;
use super::{files, view};

/// A longer function would not fit in a reply.
const MOST_BYTES: usize = 2000;
const BYTES_PER_TOKEN: usize = 3;
/// After this many changes of a function, the fault may well be elsewhere.
const MOST_CHANGES: usize = 2;

/// A function that the model may mean, with its file's path and versions.
#[derive(Clone, Copy)]
struct Suspect<'a> {
    function: Function<'a>,
    path: &'a str,
    texts: &'a [String],
}

impl Suspect<'_> {
    /// Its versions, without the spacing that means nothing.
    fn tried(&self) -> Vec<String> {
        let all = self.texts.iter().flat_map(|text| function::all_in(text));
        all.filter(|it| it.name == self.function.name).map(|it| bare(it.text)).collect()
    }

    fn changes(&self) -> usize {
        self.tried().windows(2).filter(|two| two[0] != two[1]).count()
    }
}

/// A call of `edit` that makes the model's new text of a function that the task names, or that it
/// has edited in vain. There is none unless the model says that this function must change, and then does change it.
pub(super) async fn edit(
    talk: &mut Talk<'_>,
    edit: &ToolSpec,
    done: &[Done<'_>],
) -> Result<Option<Reply>, ModelError> {
    // It would make the same edit again, and never look why that one failed.
    if done.iter().any(|(call, _, seen)| call.name == edit.name && seen.error.is_some()) {
        return Ok(None);
    }
    let whole = talk.request.context;
    let files = files::versions(done);
    let Some(suspect) = suspect(&files, whole.request()) else { return Ok(None) };
    let old = suspect.function;
    let ask = |prompt: &str| {
        view::about(
            &prompt
                .replace("{name}", old.name)
                .replace("{path}", suspect.path)
                .replace("{code}", old.text),
            whole.request(),
        )
    };
    let two = &["The change is in that function", "The change is elsewhere"];
    if !talk.agrees(ask(include_str!("prompts/is_in_function.txt")), two).await? {
        return Ok(None);
    }
    let prompts = [include_str!("prompts/rewrite.txt"), include_str!("prompts/rewrite_again.txt")];
    for prompt in &prompts[suspect.changes()..] {
        if !talk.affords((old.text.len() / BYTES_PER_TOKEN) as u64) {
            break;
        }
        let mut reply = talk.ask(ask(prompt), None, u64::MAX).await?;
        let code = reply.text();
        let new = function::all_in(&code).filter(|it| it.name == old.name).last();
        let new =
            new.filter(|_| reply.finish == Finish::Complete).and_then(|it| it.in_place_of(old));
        if let Some(new) = new.filter(|new| !suspect.tried().contains(&bare(new))) {
            let (old, new) = difference(old.text, &new, &suspect.texts[suspect.texts.len() - 1]);
            let arguments = json!({"path": suspect.path, "old": old, "new": new});
            reply.blocks = vec![Block::call(&edit.name, arguments)];
            return Ok(Some(reply));
        }
    }
    Ok(None)
}

/// The function that the model has changed once, or else the first that `task` names.
fn suspect<'a>(files: &'a BTreeMap<&str, Vec<String>>, task: &str) -> Option<Suspect<'a>> {
    let all = files.iter().flat_map(|(path, texts)| {
        let functions = texts.last().into_iter().flat_map(|text| function::all_in(text));
        functions.map(move |function| Suspect { function, path, texts })
    });
    let all = Vec::from_iter(all);
    // A task names its checks as often as the code under them, and a name must mean one function.
    let suspects = all.iter().filter(|it| {
        it.function.text.len() <= MOST_BYTES
            && !["test", "check"].iter().any(|word| it.path.to_lowercase().contains(word))
            && all.iter().filter(|other| other.function.name == it.function.name).count() == 1
    });
    let meant = suspects.filter_map(|it| {
        let place = match it.changes() {
            0 => it.function.named_in(task, it.path)?,
            1..MOST_CHANGES => 0,
            _ => return None,
        };
        Some((place, it))
    });
    meant.min_by_key(|(place, _)| *place).map(|(_, suspect)| *suspect)
}

/// `code` without empty lines, and with no spaces but its indentation and those in quotes.
fn bare(code: &str) -> String {
    let squeezed = |line: &str| {
        let pieces = line.trim().split(['"', '\'']).enumerate();
        let pieces =
            pieces.map(|(at, it)| if at % 2 == 0 { it.replace(' ', "") } else { it.into() });
        format!("{}{}\n", margin(line), Vec::from_iter(pieces).join("'"))
    };
    code.lines().filter(|line| !line.trim().is_empty()).map(squeezed).collect()
}

/// The two without the lines at either end that they share, as far as `file` has the rest just once.
fn difference(old: &str, new: &str, file: &str) -> (String, String) {
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let (mut old, mut new) = (&old[..], &new[..]);
    let is_same = |a: &str, b: &str| a.trim_end() == b.trim_end();
    let may_stand = |old: &[&str], new: &[&str]| {
        !new.is_empty() && file.matches(old.join("\n").trim()).count() == 1
    };
    while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new)
        && is_same(a, b)
        && may_stand(old_rest, new_rest)
    {
        (old, new) = (old_rest, new_rest);
    }
    while let ([old_rest @ .., a], [new_rest @ .., b]) = (old, new)
        && is_same(a, b)
        && may_stand(old_rest, new_rest)
    {
        (old, new) = (old_rest, new_rest);
    }
    (old.join("\n"), new.join("\n"))
}
