//! What the model may have meant, when a path or a piece of text is not there.

use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use strsim::{normalized_damerau_levenshtein as likeness, sorensen_dice};
use windlass_core::text;
use windlass_runtime::Secrets;

use super::document::shared_ends;
use super::file_call::FileCall;
use super::walk::Walk;

const TIME: Duration = Duration::from_secs(2);
const MAX_PATHS: usize = 5;
const MAX_SIBLINGS: usize = 5000;
/// How much of `old`, and of the file, is compared.
const OLD_LINES: usize = 20;
const FILE_LINES: usize = 100_000;
const LINE_BYTES: usize = 200;
/// How much is quoted before a difference.
const SHARED_BYTES: usize = 24;

/// A sentence with the paths that are most like the call's, which does not exist.
pub(super) fn paths(call: &FileCall) -> String {
    let FileCall { bounds, place, .. } = call;
    let wanted = place.name.replace('\\', "/").to_lowercase();
    let (found, scored) = mpsc::channel();
    let consider = |path: &Path| {
        let name = bounds.name(path);
        if let Some(score) = score(&wanted, &name.to_lowercase()) {
            let _ = found.send((score, name));
        }
        Ok(())
    };
    // A walk leaves out directories and ignored files, and a typo may be of either.
    let dir = place.real.parent().filter(|dir| dir.starts_with(&bounds.root));
    let siblings = dir.and_then(|dir| fs::read_dir(dir).ok()).into_iter().flatten().flatten();
    for path in siblings.take(MAX_SIBLINGS).map(|entry| entry.path()) {
        if !bounds.hidden.is_hidden(&path) {
            let _ = consider(&path);
        }
    }
    let _ = Walk::new(call, &bounds.root, TIME).run(|| |entry| consider(entry.path()));
    let mut scored: Vec<(f64, String)> = scored.try_iter().collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    let names: Vec<String> = scored.into_iter().take(MAX_PATHS).map(|(_, name)| name).collect();
    match names.as_slice() {
        [] => " Use list_files to see what does.".into(),
        names => format!(" Similar paths: {}", names.join(", ")),
    }
}

/// A sentence on the existing path that the call's new one differs from only in spaces, case or
/// the width of its characters.
pub(super) fn twin(call: &FileCall) -> Option<String> {
    let FileCall { bounds, place, .. } = call;
    let gist = |path: &Path| -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // The full-width forms of ASCII lie at a fixed distance from it.
        let narrow = |c: char| match c {
            '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(c) - 0xfee0) as u8),
            c => c,
        };
        name.chars().filter(|c| !c.is_whitespace()).map(narrow).collect()
    };
    let new = place.real.ancestors().take_while(|path| path.symlink_metadata().is_err()).last()?;
    let siblings = fs::read_dir(new.parent()?).ok()?.flatten().take(MAX_SIBLINGS);
    let mut paths = siblings.map(|entry| entry.path());
    let twin = paths.find(|path| gist(path) == gist(new) && !bounds.hidden.is_hidden(path))?;
    let (new, twin) = (bounds.name(new), bounds.name(&twin));
    Some(format!(" `{new}` is new, and `{twin}` was already there. If you meant that, move it."))
}

/// How like `wanted` a path is, if it is like it at all. The file's name matters most.
fn score(wanted: &str, path: &str) -> Option<f64> {
    fn parts(path: &str) -> (&str, &str) {
        let name = path.trim().rsplit('/').next().unwrap_or(path);
        (name, name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(name, |p| p.0))
    }
    let ((name, stem), (other_name, other_stem)) = (parts(wanted), parts(path));
    let (short, long) = (stem.len().min(other_stem.len()), stem.len().max(other_stem.len()));
    let nested = short > 3 && (stem.contains(other_stem) || other_stem.contains(stem));
    let alike = nested || (long - short <= 3 && likeness(stem, other_stem) >= 0.65);
    alike.then(|| 3.0 * likeness(name, other_name) + likeness(wanted, path))
}

/// What to tell a model that quoted `old`, which `file` does not have.
pub(super) fn hint(file: &str, old: &str, secrets: &Secrets) -> String {
    // Half a secret would no longer be recognised, and the nearest lines may be cut.
    let mut shown = file.to_owned();
    secrets.mask(&mut shown);
    if shown.contains(old) {
        return format!("{} stands for a secret. Quote only text beside it.", Secrets::MASK);
    }
    lines(&shown, old).unwrap_or_else(|| "Read the file, and copy from it.".into())
}

/// The lines of `file` that are most like `old`, exactly as they stand.
fn lines(file: &str, old: &str) -> Option<String> {
    fn gist(line: &str) -> &str {
        text::head(line.trim(), LINE_BYTES)
    }
    let lines: Vec<&str> = file.lines().take(FILE_LINES).collect();
    let quoted = old;
    let old: Vec<&str> = old.trim().lines().take(OLD_LINES).map(gist).collect();
    let alike = |a: &str, b: &str| match gist(a) {
        a if a == b => 1.0,
        a if b.len() > 3 && a.contains(b) => 0.9,
        a => sorensen_dice(a, b),
    };
    // The longest line says most. Only the places that are best for it are compared in full.
    let (lead, anchor) = old.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let mut places: Vec<(f64, usize)> =
        lines.iter().map(|line| alike(line, anchor)).zip(0..).collect();
    places.sort_by(|a, b| b.0.total_cmp(&a.0));
    let whole = |&(anchored, at): &(f64, usize)| {
        let start = at.saturating_sub(lead);
        let sum: f64 = lines[start..].iter().zip(&old).map(|(a, b)| alike(a, b)).sum();
        (anchored + sum / old.len() as f64, start)
    };
    let (score, start) =
        places.iter().take(50).rev().map(whole).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let end = lines.len().min(start + old.len());
    let shown: Vec<String> =
        lines[start..end].iter().map(|line| text::ends(line, 2 * LINE_BYTES)).collect();
    let (line, shown) = (start + 1, shown.join("\n"));
    let difference = difference(&lines[start..], quoted, line).unwrap_or_default();
    (score > 0.7).then(|| format!("The nearest text is at line {line}:\n{shown}{difference}"))
}

/// Where `old` first parts from the `lines` that start at `number`, with invisible characters spelt.
fn difference(lines: &[&str], old: &str, number: usize) -> Option<String> {
    let old: Vec<&str> = old.lines().skip_while(|line| line.trim().is_empty()).collect();
    // `old` may start and end inside a line.
    let fits = |at: usize, has: &str, quoted: &str| {
        has == quoted
            || (at == 0 && has.ends_with(quoted))
            || (at + 1 == old.len() && has.starts_with(quoted))
    };
    let (at, (has, quoted)) =
        lines.iter().zip(&old).enumerate().find(|(at, (has, quoted))| !fits(*at, has, quoted))?;
    let same = has.floor_char_boundary(shared_ends(has, quoted).0.saturating_sub(SHARED_BYTES));
    let [has, quoted] = [has, quoted].map(|line| text::head(&line[same..], 3 * SHARED_BYTES));
    Some(format!("\n[Line {} has {has:?} where old has {quoted:?}.]", number + at))
}
