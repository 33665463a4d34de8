//! Whether a change has left a file that no longer parses.

#[cfg(feature = "syntax")]
mod code;
mod parser;

use std::path::Path;

use serde::de::IgnoredAny;
use windlass_core::text;
use windlass_runtime::Secrets;

use self::parser::{Fault, Syntax};
use super::changed_lines::around;

/// A bigger file is data or generated, and is not parsed.
const MAX_BYTES: usize = 2 << 20;

const JSON: Syntax = ("JSON", json);
const JSON_WITH_COMMENTS: Syntax = ("JSON", json_with_comments);

/// A note for the model, if the file at `path` parsed `before` or was empty, and does not `after`.
pub(super) fn broken(path: &Path, before: &str, after: &str, secrets: &Secrets) -> Option<String> {
    let before = Some(before).filter(|text| !text.trim().is_empty());
    if after.trim().is_empty() || after.len().max(before.map_or(0, str::len)) > MAX_BYTES {
        return None;
    }
    let after = after.trim_start_matches('\u{feff}');
    let fitted = |(_, parse): &&Syntax| before.is_none_or(|text| parse(text).is_none());
    let (language, parse) = syntaxes(path).iter().find(fitted)?;
    let Fault { line, why } = parse(after)?;
    let line = line.clamp(1, after.trim_end().lines().count());
    let mut quoted = after.lines().nth(line - 1).unwrap_or_default().to_owned();
    secrets.mask(&mut quoted);
    let (why, quoted) = (text::one_line(&why, 120), around(&quoted, 0));
    let verb = if before.is_some() { "no longer parses" } else { "does not parse" };
    Some(format!("[The file is saved, but {verb} as {language}: {why}, at line {line}: {quoted}]"))
}

/// What a file of this name may be written in, the strictest first.
fn syntaxes(path: &Path) -> &'static [Syntax] {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_comments = ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer"];
    let has_comments = has_comments.iter().any(|start| name.starts_with(start))
        || path.parent().is_some_and(|dir| dir.ends_with(".vscode"));
    match name.rsplit_once('.').map_or("", |(_, end)| end) {
        "json" if has_comments => &[JSON_WITH_COMMENTS],
        "json" | "ipynb" => &[JSON, JSON_WITH_COMMENTS],
        "jsonc" => &[JSON_WITH_COMMENTS],
        "toml" => &[("TOML", toml)],
        "yaml" | "yml" => &[("YAML", yaml)],
        #[cfg(feature = "syntax")]
        end => code::syntaxes(end),
        #[cfg(not(feature = "syntax"))]
        _ => &[],
    }
}

fn json(text: &str) -> Option<Fault> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    let why = error.to_string();
    let why = why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why);
    Some(Fault { line: error.line(), why: why.into() })
}

fn json_with_comments(text: &str) -> Option<Fault> {
    let options = jsonc_parser::ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..Default::default()
    };
    let error = jsonc_parser::parse_to_ast(text, &Default::default(), &options).err()?;
    Some(Fault { line: error.line_display(), why: error.kind().to_string() })
}

fn toml(text: &str) -> Option<Fault> {
    let error = text.parse::<toml::Table>().err()?;
    let before = text::head(text, error.span().map_or(0, |span| span.start));
    Some(Fault { line: before.matches('\n').count() + 1, why: error.message().into() })
}

fn yaml(text: &str) -> Option<Fault> {
    let error_in = |text: &str| saphyr_parser::Parser::new_from_str(text).find_map(Result::err);
    let error = error_in(text)?;
    // Against the standard, the usual parsers take a closing bracket that is level with its key.
    let pad = |line: &str| if line.trim_start().starts_with([']', '}']) { "  " } else { "" };
    error_in(&String::from_iter(text.lines().flat_map(|line| [pad(line), line, "\n"])))?;
    Some(Fault { line: error.marker().line(), why: error.info().into() })
}
