//! Config files and schemas: finding, reading and parsing one.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use windlass_core::json::{MAX_DEPTH, check_depth, depth};

use super::{Options, OutputSchema};
use crate::Error;

/// The project's directory for Windlass, which no tool may change.
pub(crate) const PROJECT_DIR: &str = ".windlass";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A longer one quotes a long key or value.
const MAX_COMPLAINT_BYTES: usize = 2000;

/// A config file, as it was when it was read.
pub struct ConfigFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

impl ConfigFile {
    /// The file at `path`, in whichever encoding it was saved, if it exists.
    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        let Ok(about) = path.metadata() else { return Ok(None) };
        if !about.is_file() || about.len() > MAX_FILE_BYTES {
            return Err(Error::NotPlain(path.into()));
        }
        let bytes = std::fs::read(path).map_err(|why| Error::file(path, why))?;
        Ok(Some(Self { path: path.into(), text: windlass_text::decode(&bytes, None).text }))
    }

    /// The nearest config from `workspace` up to the root of its repository.
    pub fn of_project(workspace: &Path) -> Option<PathBuf> {
        let mut files =
            project_dirs(workspace).map(|dir| dir.join(PROJECT_DIR).join("config.toml"));
        files.find(|file| file.is_file())
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What it sets.
    pub fn options(&self) -> Result<Options, Error> {
        let Self { path, text } = self;
        let checked = toml::Deserializer::parse(text).and_then(check_depth);
        checked.and_then(|()| toml::from_str(text)).map_err(|error| {
            // The error's own display quotes the line, which may hold a key.
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|byte| *byte == b'\n').count();
            let cause = text.lines().nth(line - 1).and_then(pasted).unwrap_or_default();
            Error::Config { path: path.clone(), line, why: advice(error.message()) + &cause }
        })
    }
}

impl OutputSchema {
    /// The schema itself.
    pub(crate) fn load(&self) -> Result<Map<String, Value>, Error> {
        let schema = match self {
            Self::File(path) => read_schema(path)?,
            Self::Json(schema) => schema.clone(),
        };
        // The journal holds it a few levels down.
        match schema.values().all(|value| depth(value) < MAX_DEPTH) {
            true => Ok(schema),
            false => Err(Self::error(format!("it is nested over {MAX_DEPTH} deep"))),
        }
    }

    pub(crate) fn error(why: impl ToString) -> Error {
        Error::setting("--output-schema", why)
    }
}

fn read_schema(path: &Path) -> Result<Map<String, Value>, Error> {
    let failed = |why: String| OutputSchema::error(format!("{} {why}", path.display()));
    let file = ConfigFile::read(path)?.ok_or_else(|| failed("does not exist".into()))?;
    serde_json::from_str(file.text()).map_err(|why| failed(format!("is not a JSON object: {why}")))
}

/// `dir`, and the directories above it as far as the root of its repository.
pub(crate) fn project_dirs(dir: &Path) -> impl Iterator<Item = &Path> {
    let depth = dir.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    dir.ancestors().take(depth + 1)
}

/// What came into `line` by copying it from a page or a chat, which the parser does not name.
fn pasted(line: &str) -> Option<String> {
    if line.starts_with("```") {
        return Some("; remove the lines of the code fence".into());
    }
    // Such characters are at home in a string or a comment.
    let syntax = line.split(['"', '\'', '#']).next()?;
    let odd = syntax.chars().find(|c| !c.is_ascii() && !c.is_alphanumeric())?;
    Some(format!(
        "; it holds `{odd}` (U+{:04X}), so type its spaces, quotes and signs again",
        u32::from(odd)
    ))
}

/// The parser's complaint with what to do: for an unknown key, the one that was probably meant.
fn advice(message: &str) -> String {
    if message.contains("recursion") {
        return format!("this is nested over {MAX_DEPTH} deep; write it flatter");
    }
    if message.len() > MAX_COMPLAINT_BYTES {
        return windlass_core::text::one_line(message, 200);
    }
    if message.starts_with("unknown field `api_key`") {
        return "a key goes in a variable, not in config; `key_env` under [providers.NAME] names it".into();
    }
    if message.contains("unicode") || message.contains("escape") {
        return format!("{message}; put a path with backslashes in single quotes");
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let (true, Some(wrong)) = (message.starts_with("unknown field"), names.next()) else {
        return message.to_owned();
    };
    let likeness =
        |name: &&str| (strsim::normalized_damerau_levenshtein(wrong, name) * 1000.0) as u32;
    match names.max_by_key(likeness) {
        Some(nearest) => format!("unknown key `{wrong}`; the nearest is `{nearest}`"),
        None => message.to_owned(),
    }
}
