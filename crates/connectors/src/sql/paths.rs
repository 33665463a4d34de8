//! The files that a path stands for, and what each one holds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use globset::Glob;
use windlass_core::text;
use windlass_text::Encoding;

pub(super) const KINDS: &str = "give a postgres://, mysql:// or mariadb:// URL, a SQLite file, a \
    workbook, a CSV, TSV or JSON Lines file, or a folder of them";
/// What is taken from a folder. A `.txt` or `.json` is seldom a table, and has to be named.
const IN_FOLDERS: [&str; 12] = [
    "csv", "tsv", "tab", "jsonl", "ndjson", "xlsx", "xlsm", "xls", "ods", "db", "sqlite", "sqlite3",
];
const MOST_FILES: usize = 1000;

/// What a file holds, by its first bytes or else its extension.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Sqlite {
        is_wal: bool,
    },
    Delimited,
    Json,
    /// An `.xlsx` or `.ods` workbook is a zip archive, and an `.xls` is not.
    Workbook {
        is_zip: bool,
    },
}

/// A file of tables.
pub(super) struct TableFile {
    pub(super) path: PathBuf,
    /// Where it really was when the user named it.
    folder: Option<PathBuf>,
    /// The one that the user named.
    pub(super) encoding: Option<&'static Encoding>,
}

impl TableFile {
    pub(super) fn new(path: PathBuf, encoding: Option<&'static Encoding>) -> Self {
        Self { folder: real_folder(&path), path, encoding }
    }

    /// The file is read outside the sandbox, so a command must not swap it for a link to another.
    pub(super) fn format(&self) -> Result<Format, String> {
        if self.path.exists() && real_folder(&self.path) != self.folder {
            return Err("it has become a link to another folder".into());
        }
        format_of(&self.path)
    }
}

fn real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.canonicalize().ok()?.parent()?.into())
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn format_of(path: &Path) -> Result<Format, String> {
    if !path.exists() {
        return Err(format!("there is no such file; {KINDS}"));
    }
    if !path.is_file() {
        return Err(format!("it is not a plain file; {KINDS}"));
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(20).read_to_end(&mut start));
    read.map_err(|error| error.to_string())?;
    let is_markup = || windlass_text::decode(&start, None).text.trim_start().starts_with('<');
    match (start.as_slice(), extension(path).as_str()) {
        ([.., version], _) if start.starts_with(b"SQLite format 3\0") => {
            Ok(Format::Sqlite { is_wal: *version == 2 })
        }
        ([], _) => Err("the file is empty".into()),
        ([b'P', b'K', 3, 4, ..], _) => Ok(Format::Workbook { is_zip: true }),
        ([0xd0, 0xcf, 0x11, 0xe0, ..], _) => Ok(Format::Workbook { is_zip: false }),
        (_, "jsonl" | "ndjson" | "json") => Ok(Format::Json),
        // Banks give this name to whatever Excel can open.
        (_, "xls" | "xlsx") if is_markup() => {
            Err("it is a web page or XML, not a workbook; open it and save it as .xlsx".into())
        }
        (_, "csv" | "tsv" | "tab" | "txt" | "xls" | "xlsx") => Ok(Format::Delimited),
        _ => Err(format!(
            "it is not a SQLite file or a workbook, nor named *.csv, *.tsv or *.jsonl; {KINDS}"
        )),
    }
}

/// The files of a folder, or those that match a pattern such as `exports/*.csv`.
pub(super) struct Listing {
    pub(super) files: Vec<PathBuf>,
    /// Names what else is in the folder.
    pub(super) remark: Option<String>,
}

/// Gives nothing if `path` is neither a folder nor a pattern.
pub(super) fn list(
    path: &Path,
    may_read: &dyn Fn(&Path) -> bool,
) -> Result<Option<Listing>, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (folder, pattern) = match path.parent() {
        _ if path.is_dir() => (path, None),
        Some(folder) if !path.exists() && name.contains(['*', '?', '[', '{']) => {
            (folder, Some(Glob::new(&name).map_err(|error| error.to_string())?.compile_matcher()))
        }
        _ => return Ok(None),
    };
    let real = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?;
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for entry in real.read_dir().map_err(|error| error.to_string())? {
        let name = entry.map_err(|error| error.to_string())?.file_name();
        let (path, name) = (real.join(&name), name.to_string_lossy().into_owned());
        let Ok(target) = path.canonicalize() else { continue };
        // Excel keeps a `~$` file beside each workbook that is open.
        let is_hidden = name.starts_with('.')
            || name.starts_with("~$")
            || !may_read(&path)
            || !may_read(&target);
        if is_hidden || pattern.as_ref().is_some_and(|pattern| !pattern.is_match(&name)) {
            continue;
        }
        let is_table = pattern.is_some() || IN_FOLDERS.contains(&extension(&path).as_str());
        if is_table && target.is_file() && target.starts_with(&real) {
            files.push(path);
        } else {
            others.push(if path.is_dir() { name + "/" } else { name });
        }
    }
    files.sort();
    others.sort();
    let others = text::one_line(&others.join(", "), 200);
    match files.len() {
        0 if pattern.is_some() => Err("no file matches".into()),
        0 => Err("the folder has no workbook, and no CSV, TSV, JSON Lines or SQLite file; \
            the folders in it are not searched"
            .into()),
        1..=MOST_FILES => {
            let remark = (!others.is_empty())
                .then(|| format!("Not loaded from {}: {others}", real.display()));
            Ok(Some(Listing { files, remark }))
        }
        _ => Err(format!("it has over {MOST_FILES} files; give a pattern such as '2026-*.csv'")),
    }
}
