//! A user's rule: a tool, and perhaps which of its calls.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use windlass_core::{Call, ToolKind, text};

use crate::list::listed;
use crate::paths;
use crate::pattern::{Pattern, wildcard};

const SHELL: &str = "bash";
const WRITING: &str = "write_file edit_file apply_patch";
const READING: &str = "read_file list_files search_files";
const MOST_BYTES: usize = 4096;
const MOST_IN_A_LIST: usize = 2000;

/// `call`, with the kind that rules mean by its tool's name if the tool declares none. Otherwise
/// `bash(rm *)` would silently miss a program's own `bash`.
pub(crate) fn as_named(call: &Call) -> Cow<'_, Call> {
    let kind = match call.name.as_str() {
        _ if call.kind != ToolKind::Other => return Cow::Borrowed(call),
        SHELL => ToolKind::Command,
        name if listed(WRITING, name) => ToolKind::Edit,
        name if name.starts_with("mcp__") => ToolKind::External,
        _ => return Cow::Borrowed(call),
    };
    let mut call = call.clone();
    call.kind = kind;
    Cow::Owned(call)
}

/// Whether `call` is to a file tool, with a path that is too long to open and so to judge.
pub(crate) fn has_overlong_path(call: &Call) -> bool {
    matches!(call.kind, ToolKind::List | ToolKind::Read | ToolKind::Search | ToolKind::Edit)
        && paths_of(call).iter().any(|path| path.len() > paths::MOST_BYTES)
}

/// The paths by which a call of a file tool is judged.
fn paths_of(call: &Call) -> Vec<&str> {
    let edited = call.edited_paths();
    if edited.is_empty() { vec![call.args["path"].as_str().unwrap_or(".")] } else { edited }
}

/// A rule that can't be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad rule `{rule}`: {why}")]
pub struct BadRule {
    rule: String,
    why: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) text: String,
    tool: String,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    Any,
    Command(Pattern),
    Path(GlobMatcher),
    Url(String),
}

impl Rule {
    /// Adds the rule that `text` spells to `list`.
    pub(crate) fn add(list: &mut Vec<Self>, text: &str) -> Result<(), BadRule> {
        let why = if text.len() > MOST_BYTES {
            format!("it is over {MOST_BYTES} bytes; shorten it with `*`")
        } else if list.len() >= MOST_IN_A_LIST {
            format!("a list holds at most {MOST_IN_A_LIST} rules; merge some with `*`")
        } else {
            return Self::parse(text).map(|rule| list.push(rule));
        };
        Err(BadRule { rule: text::one_line(text, 80), why })
    }

    fn parse(text: &str) -> Result<Self, BadRule> {
        let text = text.trim();
        let bad = |why: &str| BadRule { rule: text.to_owned(), why: why.to_owned() };
        let (tool, inside) = match text.split_once('(') {
            None => (text, None),
            Some((tool, rest)) => {
                let inside = rest.strip_suffix(')').ok_or_else(|| bad("it must end with `)`"))?;
                (tool, Some(inside.trim()))
            }
        };
        if tool.is_empty() || !tool.chars().all(|c| c.is_alphanumeric() || "_-.*".contains(c)) {
            return Err(bad(
                "it must start with a tool's name, as in `bash(git push *)` or `mcp__db__*`",
            ));
        }
        let subject = match inside {
            None | Some("*") if inside.is_none() || tool == SHELL => Subject::Any,
            None | Some("") => {
                return Err(bad("leave out the `()` to mean every call of the tool"));
            }
            Some(command) if tool == SHELL => {
                Subject::Command(Pattern::parse(command).map_err(bad)?)
            }
            Some(url) if tool == "http_get" => Subject::Url(url.to_owned()),
            Some(path) if listed(WRITING, tool) || listed(READING, tool) => {
                Subject::Path(glob(path).map_err(|error| bad(&error.kind().to_string()))?)
            }
            Some(_) => {
                return Err(bad(
                    "only `bash`, `http_get` and the file tools take a pattern in `()`",
                ));
            }
        };
        Ok(Self { text: text.to_owned(), tool: tool.to_owned(), subject })
    }

    /// A rule about writing files holds for all the tools that write them.
    pub(crate) fn is_about(&self, tool: &str) -> bool {
        wildcard(&self.tool, tool) || (listed(WRITING, &self.tool) && listed(WRITING, tool))
    }

    pub(crate) fn is_about_reading(&self) -> bool {
        READING.split(' ').any(|tool| self.is_about(tool))
    }

    pub(crate) fn is_every_command(&self) -> bool {
        matches!(self.subject, Subject::Any) && self.is_about(SHELL)
    }

    pub(crate) fn command(&self) -> Option<&Pattern> {
        match &self.subject {
            Subject::Command(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// Whether `rules` allow all of the call, though each may allow only some of its paths.
    pub(crate) fn cover(rules: &[Self], call: &Call, workspace: &Path) -> bool {
        let is_covered = |path| rules.iter().any(|rule| rule.covers_path(call, path, workspace));
        paths_of(call).into_iter().all(is_covered)
    }

    /// The narrow reading, for allowing. A path counts where it really leads.
    pub(crate) fn covers_path(&self, call: &Call, path: &str, workspace: &Path) -> bool {
        let covers = |glob: &GlobMatcher, path: &Path| {
            let path = paths::real(&workspace.join(path));
            spellings(&path, workspace).any(|path| is_match(glob, &path))
        };
        self.fits(call, path, covers)
    }

    /// The broad reading, for forbidding. A path counts both as it is written and where it leads,
    /// a directory stands for all that it holds, and a bare name is found at any depth.
    pub(crate) fn catches(&self, call: &Call, workspace: &Path) -> bool {
        let catches = |glob: &GlobMatcher, path: &Path| {
            let path = workspace.join(path);
            let is_bare = !glob.glob().glob().contains('/');
            let is_hit = |path: &Path| {
                let name = path.file_name().filter(|_| is_bare && path.is_relative());
                is_match(glob, path) || name.is_some_and(|name| glob.is_match(name))
            };
            let both = [paths::tidy(&path), paths::real(&path)];
            both.iter()
                .flat_map(|path| spellings(path, workspace))
                .any(|p| p.ancestors().any(is_hit))
        };
        paths_of(call).into_iter().any(|path| self.fits(call, path, catches))
    }

    fn fits(
        &self,
        call: &Call,
        path: &str,
        path_fits: impl Fn(&GlobMatcher, &Path) -> bool,
    ) -> bool {
        let arg = |name: &str| call.args[name].as_str();
        // A rule's `bash` stands for all that runs or drives a command.
        let is_shell = self.tool == SHELL && matches!(call.kind, ToolKind::Command | ToolKind::Job);
        (is_shell || self.is_about(&call.name))
            && match &self.subject {
                Subject::Any => true,
                Subject::Command(_) => false,
                Subject::Url(pattern) => {
                    arg("url").is_some_and(|url| wildcard(pattern, url.trim()))
                }
                Subject::Path(glob) => path_fits(glob, &paths::at_home(path)),
            }
    }
}

fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let below = if pattern.ends_with('/') { "**" } else { "" };
    let pattern = paths::at_home(&format!("{}{below}", pattern.trim_start_matches("./")));
    let pattern = pattern.to_string_lossy();
    Ok(GlobBuilder::new(&pattern).literal_separator(true).build()?.compile_matcher())
}

/// A relative pattern never reaches outside the workspace, not even `**`.
fn is_match(glob: &GlobMatcher, path: &Path) -> bool {
    glob.glob().glob().starts_with('/') == path.is_absolute() && glob.is_match(path)
}

fn spellings(path: &Path, workspace: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let relative = path.strip_prefix(workspace).ok().map(Path::to_owned);
    relative.into_iter().chain([path.to_owned()])
}
