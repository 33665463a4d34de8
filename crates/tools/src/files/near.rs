//! What the model may have meant, when a path or a piece of text is not there.

use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use strsim::{normalized_damerau_levenshtein as likeness, sorensen_dice};
use windlass_core::text;

use super::job::Job;
use super::walk::Walk;

const TIME: Duration = Duration::from_secs(2);
const MAX_PATHS: usize = 5;
const MAX_SIBLINGS: usize = 5000;
/// How much of `old`, and of the file, is compared.
const OLD_LINES: usize = 20;
const FILE_LINES: usize = 100_000;
const LINE_BYTES: usize = 200;

/// A sentence with the paths that are most like the job's, which does not exist.
pub(super) fn paths(job: &Job) -> String {
    let Job { bounds, place, .. } = job;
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
        if !bounds.hides(&path) {
            let _ = consider(&path);
        }
    }
    let _ = Walk::new(job, &bounds.root, TIME).run(|| |entry| consider(entry.path()));
    let mut scored: Vec<(f64, String)> = scored.try_iter().collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    let names: Vec<String> = scored.into_iter().take(MAX_PATHS).map(|(_, name)| name).collect();
    match names.as_slice() {
        [] => " Use list_files to see what does.".into(),
        names => format!(" Similar paths: {}", names.join(", ")),
    }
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

/// The lines of `file` that are most like `old`, exactly as they stand.
pub(super) fn lines(file: &str, old: &str) -> Option<String> {
    fn gist(line: &str) -> &str {
        text::head(line.trim(), LINE_BYTES)
    }
    let lines: Vec<&str> = file.lines().take(FILE_LINES).collect();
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
    (score > 0.7)
        .then(|| format!("The nearest text is at line {}:\n{}", start + 1, shown.join("\n")))
}
