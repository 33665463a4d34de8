//! What the run has seen, set out as a page of plain notes with one question under it.

use std::collections::{BTreeMap, BTreeSet};

use windlass_core::{Context, ErrorCode, Message, Observation, ToolCall, text};

use super::words::has_more;
use super::{named, words};
use crate::engine::Turn;
use crate::harness::ask::calls;
use crate::harness::prompt::say;

/// The tools whose use the course knows. With any other on offer, the task may well need it.
const KNOWN_TOOLS: [&str; 8] = [
    "list_files",
    "read_file",
    "search_files",
    "write_file",
    "edit_file",
    "bash",
    "run_test",
    "query_sql",
];
/// A CPU reads some 200 bytes a second, and a small model loses its way in more.
const FILES_BYTES: usize = 5000;
const OUTPUT_BYTES: usize = 1500;
const FIRST_LINES: usize = 4;
const FOUND_LINES: usize = 8;
const TASK_BYTES: usize = 600;

pub(super) struct Notes<'a> {
    pub(super) context: &'a Context,
    pub(super) task: String,
    pub(super) words: BTreeSet<String>,
    /// The files of the first look, which are all that there are if `is_all_listed`.
    pub(super) listed: Vec<&'a str>,
    pub(super) is_all_listed: bool,
    /// The files that the task names.
    pub(super) named: Vec<String>,
    calls: Vec<(&'a ToolCall, &'a Observation)>,
}

impl<'a> Notes<'a> {
    /// `None` before the first look, and once the user, the loop or the model has taken over.
    pub(super) fn new(context: &'a Context) -> Option<Self> {
        let [Message::User { text: task, .. }, steps @ ..] = context.messages() else {
            return None;
        };
        let calls = calls(steps);
        let (first, listing) = calls.first()?;
        let fits = first.name == "list_files"
            && listing.error.is_none()
            && steps.iter().skip(1).all(is_guided)
            && context.tools().iter().all(|tool| KNOWN_TOOLS.contains(&tool.name.as_str()));
        let is_all_listed = !has_more(&listing.text);
        let is_folder = |line: &str| line.ends_with(" file)") || line.ends_with(" files)");
        let is_file =
            |line: &&str| !has_more(line) && !is_folder(line) && !line.starts_with("No files");
        let listed: Vec<_> = listing.text.lines().filter(is_file).collect();

        let brief = text::ends(task, TASK_BYTES);
        let (task, named, words) = (task.clone(), named::in_task(&brief), words::of(&brief));
        fits.then_some(Self { context, task, words, listed, is_all_listed, named, calls })
    }

    /// Replaces each path that does not exist by the one that must be meant.
    pub(super) fn correct_paths(&mut self) {
        for path in self.named.iter_mut().filter(|path| !path.starts_with(['/', '~'])) {
            if let Some(real) = named::meant(path, &self.listed).filter(|_| self.is_all_listed) {
                self.task = named::replaced(&self.task, path.trim_start_matches("./"), real);
                *path = real.into();
            }
        }
    }

    pub(super) fn has_tool(&self, name: &str) -> bool {
        self.context.tools().iter().any(|tool| tool.name == name)
    }

    pub(super) fn has_untried(&self, tool: &str) -> bool {
        self.has_tool(tool) && self.calls_of(tool).is_empty()
    }

    /// The calls of one tool, oldest first.
    pub(super) fn calls_of(&self, tool: &str) -> Vec<(&'a ToolCall, &'a Observation)> {
        self.calls.iter().copied().filter(|(call, _)| call.name == tool).collect()
    }

    /// The text of each file that was read or written, as it last was.
    pub(super) fn files(&self) -> BTreeMap<&'a str, &'a str> {
        let done = self.calls.iter().filter(|(_, seen)| seen.error.is_none());
        done.filter_map(|(call, seen)| {
            let text = match call.name.as_str() {
                "read_file" => &seen.text,
                "write_file" => call.args["content"].as_str()?,
                _ => return None,
            };
            Some((call.args["path"].as_str()?, text))
        })
        .collect()
    }

    /// How much a file has to do with the task.
    pub(super) fn relevance(&self, path: &str, text: &str) -> usize {
        let is_named = self.named.iter().any(|named| named == path);
        10 * usize::from(is_named)
            + 2 * words::hits(&self.words, path)
            + words::hits(&self.words, text)
    }

    /// The notes, followed by `question`, in which `{task}` stands for the task.
    pub(super) fn chat(&self, question: &str) -> Vec<Turn> {
        let mut turns = Vec::new();
        say(&mut turns, "system", self.context.system());
        for note in self.file_notes().into_iter().chain(self.result_notes()) {
            say(&mut turns, "user", &note);
        }
        say(&mut turns, "user", &question.replace("{task}", &self.task));
        turns
    }

    /// The files, most relevant first.
    pub(super) fn ranked_files(&self) -> Vec<(&'a str, &'a str)> {
        let mut files = Vec::from_iter(self.files());
        files.sort_by_key(|(path, text)| std::cmp::Reverse(self.relevance(path, text)));
        files
    }

    /// The files that fit, with the most relevant last, where the model heeds it most.
    fn file_notes(&self) -> Vec<String> {
        let (mut notes, mut room) = (Vec::new(), FILES_BYTES);
        for (path, text) in self.ranked_files() {
            let is_found = |(_, seen): &(_, &Observation)| seen.text.starts_with(path);
            let text = match has_more(text) && self.calls_of("search_files").iter().any(is_found) {
                // The search shows the better part of it.
                true => {
                    text.lines().take(FIRST_LINES).chain(["..."]).collect::<Vec<_>>().join("\n")
                }
                false => text.to_owned(),
            };
            let text = text::ends(&text, FILES_BYTES / 2);
            if let Some(left) = room.checked_sub(text.len()) {
                room = left;
                notes.insert(0, fenced(&format!("File {path}:"), &text));
            }
        }
        notes
    }

    fn result_notes(&self) -> Vec<String> {
        let last_of = |tool| self.calls_of(tool).pop();
        let found =
            self.calls_of("search_files").into_iter().filter(|(_, seen)| seen.error.is_none());
        let mut notes: Vec<_> = found
            .map(|(_, seen)| {
                words::best_lines(&words::with_trouble(&self.words), &seen.text, FOUND_LINES)
                    .join("\n")
            })
            .map(|lines| fenced("Lines found by a search:", &lines))
            .collect();
        let results = self
            .calls_of("query_sql")
            .into_iter()
            .chain(last_of("bash"))
            .chain(last_of("run_test"));
        for (call, seen) in results {
            let what = call.args["sql"].as_str().or(call.args["command"].as_str());
            let title = match (what, seen.error) {
                (Some(what), Some(ErrorCode::Denied)) => {
                    format!("`{what}` was not allowed to run:")
                }
                (Some(what), _) => format!("Output of `{what}`:"),
                (None, _) => "Output of the tests:".into(),
            };
            let output = seen.text.strip_prefix("exit code 0\n").unwrap_or(&seen.text);
            notes.push(fenced(&title, &text::ends(output, OUTPUT_BYTES)));
        }
        notes
    }
}

/// A step that the model chose from the menu has a thought, and one of the course has none.
fn is_guided(message: &Message) -> bool {
    matches!(message, Message::Step { reply, .. } if reply.text().is_empty())
}

fn fenced(title: &str, text: &str) -> String {
    format!("{title}\n```\n{}\n```", text.trim_end())
}
