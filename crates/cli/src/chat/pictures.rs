//! The pictures of a message: those that `@` names, and those whose paths were pasted or dragged in.

use std::path::{Path, PathBuf};

use anyhow::Result;
use percent_encoding::percent_decode_str;
use windlass::{Settings, UserMessage, Workspace};

use super::console::Console;
use super::mentions::{self, PICTURES};
use crate::display::warn;

/// More than this is a listing or a log, and no choice of pictures.
const MOST_DROPPED: usize = 8;
/// How many names of pictures are looked at, and how far before each its path may start.
const MOST_NAMES: usize = 200;
const PATH_BYTES: usize = 2048;

/// A message with the pictures in `typed`, and no text yet.
pub(super) fn attach(
    console: &mut impl Console,
    typed: &str,
    settings: &Settings,
) -> Result<UserMessage> {
    let mut paths = mentions::pictures(typed, &settings.workspace);
    let mut message = crate::input::message(String::new(), &paths)?;
    // A script's text may come from anywhere, and must not choose files to send.
    if !console.is_attended() {
        return Ok(message);
    }
    let mut dropped = dropped(typed, &settings.workspace);
    dropped
        .retain(|path| paths.iter().all(|named| named.canonicalize().ok().as_ref() != Some(path)));
    if dropped.len() > MOST_DROPPED {
        warn(
            "the message names many pictures, which were not attached; put @ before those to attach",
        );
        dropped.clear();
    }
    for path in dropped {
        if Workspace::new(settings).hidden().is_hidden(&path) {
            warn(format_args!("not attached: {} is hidden", path.display()));
            continue;
        }
        match windlass::tools::load_image(&path) {
            Ok(image) => {
                message.images.push(image);
                paths.push(path);
            }
            // The message may be about that very fault.
            Err(error) => warn(format_args!("not attached: {error}")),
        }
    }
    paths.iter().for_each(|path| console.note(&format!("attached {}", path.display())));
    Ok(message)
}

pub(super) fn has_any(text: &str, workspace: &Path) -> bool {
    !mentions::pictures(text, workspace).is_empty()
        || (1..=MOST_DROPPED).contains(&dropped(text, workspace).len())
}

/// The mention to put in place of a paste that is nothing but a picture's path from the workspace.
pub(super) fn as_mention(pasted: &str, workspace: &Path) -> Option<String> {
    let name = pasted.trim().trim_matches(['"', '\'']);
    let is_picture = PICTURES.iter().any(|kind| name.to_ascii_lowercase().ends_with(kind));
    let is_inside = |name: &String| {
        let path = workspace.join(name).canonicalize();
        !name.starts_with(['/', '.'])
            && path.is_ok_and(|it| it.starts_with(workspace) && it.is_file())
    };
    let found =
        is_picture.then(|| [name.to_owned(), unescaped(name)])?.into_iter().find(is_inside)?;
    Some(format!("@\"{found}\" ")).filter(|_| !found.contains('"'))
}

/// The picture files whose whole paths are in `text`, as terminals and file managers write them.
fn dropped(text: &str, workspace: &Path) -> Vec<PathBuf> {
    let lower = text.to_ascii_lowercase();
    let ends = lower.match_indices('.').filter_map(|(dot, _)| {
        let end = dot + PICTURES.iter().find(|kind| lower[dot..].starts_with(**kind))?.len();
        let rest = lower[end..].strip_prefix('.').unwrap_or(&lower[end..]);
        Some(end).filter(|_| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
    });
    let mut found = vec![];
    for end in ends.take(MOST_NAMES) {
        let before = windlass_core::text::tail(&text[..end], PATH_BYTES);
        let line = before.rsplit('\n').next().unwrap_or_default();
        let starts = line.char_indices().map(|(at, _)| at).filter(|at| {
            !line[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/.~_-".contains(c))
        });
        let mut paths = starts.flat_map(|at| readings(&line[at..], workspace));
        let path = paths.find(|path| path.is_file()).and_then(|path| path.canonicalize().ok());
        found.extend(path.filter(|path| !found.contains(path)));
    }
    found
}

/// The files that `written` may mean. A bare name is only talk about a file, and means none.
fn readings(written: &str, workspace: &Path) -> Vec<PathBuf> {
    if let Some(address) = written.strip_prefix("file://") {
        let path = address.strip_prefix("localhost").unwrap_or(address);
        let decoded = percent_decode_str(path).decode_utf8_lossy().into_owned();
        return [decoded, path.into()]
            .map(PathBuf::from)
            .into_iter()
            .filter(|it| it.is_absolute())
            .collect();
    }
    let (base, rest) = match (written.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => (home, rest),
        // Two slashes follow the scheme of an address.
        _ if written.starts_with("//") => return vec![],
        _ if ["/", "./", "../"].iter().any(|start| written.starts_with(start)) => {
            (workspace.to_owned(), written)
        }
        _ => return vec![],
    };
    vec![base.join(rest), base.join(unescaped(rest))]
}

/// `written` without a shell's backslashes, or its way to put a quote between quotes.
fn unescaped(written: &str) -> String {
    let written = written.replace(r"'\''", "'");
    let mut chars = written.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_a_terminal_writes_it_and_talk_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (name, at) = ("Bob's 截图 (1).PNG", root.display());
        [name, "a.png"].iter().for_each(|name| std::fs::write(root.join(name), "").unwrap());
        for text in [
            format!("{at}/{name}"),
            format!("看看{at}/{name}里有什么"),
            format!("see \"{at}/{name}\". Or {at}/{name}."),
            format!(r"in /etc and '{at}/Bob'\''s 截图 (1).PNG' "),
            format!(r"{at}/Bob\'s\ 截图\ \(1\).PNG "),
            format!("file://{at}/Bob%27s%20%E6%88%AA%E5%9B%BE%20(1).PNG"),
            format!("图:./{name}"),
        ] {
            assert_eq!(dropped(&text, &root), [root.join(name)], "{text}");
        }
        for text in [
            "delete a.png".into(),
            format!("{at}/a.png.bak {at}/a.pngx {at}/absent.png"),
            format!("https://example.com{at}/a.png https:/{at}/a.png"),
        ] {
            assert!(dropped(&text, &root).is_empty(), "{text}");
        }
        assert_eq!(as_mention("'a.png'\n", &root).unwrap(), "@\"a.png\" ");
        assert_eq!(as_mention("rm a.png", &root), None);
    }
}
