//! What a stop can prove: the check before and after, the files changed, and each attempt.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::revealed;
use crate::{Reason, Totals, is_default, test_files};

/// A receipt names no more files than this, and a display no more than the next.
const MOST_FILES: usize = 200;
const MOST_SHOWN: usize = 12;

/// What the harness saw of a run's work. Nothing in it is the model's claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Receipt {
    /// The command that an answer must pass, if there is one.
    pub command: Option<String>,
    /// Its result before the work began.
    pub before: Option<CheckResult>,
    /// Its latest result, unless files have changed since.
    pub after: Option<CheckResult>,
    /// The files that differ from before the run.
    pub files: Vec<ChangedFile>,
    /// How many more there are. Tests and the check's own files are the last to be left out.
    #[serde(skip_serializing_if = "is_default")]
    pub more_files: u64,
    /// Files were changed, and no command or check was run afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub nothing_run_afterwards: bool,
    /// The attempts at the latest message, if more than one was allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Vec<AttemptSummary>,
    /// Why the rest may not be the whole truth, a sentence each.
    #[serde(skip_serializing_if = "is_default")]
    pub caveats: Vec<String>,
}

/// One run of the user's check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Whether it counts as a pass.
    pub passed: bool,
    /// Its exit code, if it ended by itself.
    pub exit_code: Option<i32>,
    /// Whether it ran in a clean copy, which had only the run's diff.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clean: bool,
}

/// A file that a run changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path in the workspace.
    pub path: String,
    /// What became of it.
    pub change: FileChange,
    /// By its name, it is a test or a test's data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_test: bool,
    /// The check's command names it, or it configures a program that the command names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_check: bool,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileChange {
    /// It is new.
    Added,
    /// It was written to.
    Modified,
    /// It is gone.
    Deleted,
}

/// One attempt at a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptSummary {
    /// Its number, from 1.
    pub number: u32,
    /// The model that took its last step.
    pub model: String,
    /// Its first step. Steps are counted through the whole run.
    pub first_step: u32,
    /// Its last step, which is below the first if it took none.
    pub last_step: u32,
    /// Why it ended.
    pub reason: Reason,
    /// That reason in words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<String>,
    /// What it spent.
    pub usage: Totals,
}

impl CheckResult {
    /// A result. A check that was cut short has no `exit_code`.
    pub fn new(passed: bool, exit_code: Option<i32>) -> Self {
        Self { passed, exit_code, clean: false }
    }

    /// The same, of a check in a clean copy.
    #[must_use]
    pub fn in_clean_copy(self) -> Self {
        Self { clean: true, ..self }
    }
}

impl ChangedFile {
    /// A change to the file at `path`.
    pub fn new(path: impl Into<String>, change: FileChange) -> Self {
        Self { path: path.into(), change, is_test: false, is_check: false }
    }
}

impl Receipt {
    /// Takes `files` as all that changed.
    #[doc(hidden)]
    pub fn set_files(&mut self, mut files: Vec<ChangedFile>) {
        let command = self.command.as_deref().unwrap_or_default();
        for file in &mut files {
            file.is_test = test_files::is_test(&file.path);
            file.is_check = test_files::shapes_check(&file.path, command);
        }
        files.sort_by_cached_key(|file| (!file.is_check, !file.is_test, file.path.clone()));
        self.more_files = files.len().saturating_sub(MOST_FILES) as u64;
        files.truncate(MOST_FILES);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        self.nothing_run_afterwards &= !files.is_empty();
        self.files = files;
    }

    /// Whether it has nothing to say.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.command.is_none() && self.files.is_empty() && self.attempts.is_empty()
    }

    /// The check's result before the work and now, in words.
    pub fn results(&self) -> [String; 2] {
        let results =
            [(self.before, "was not run"), (self.after, "has not been run on these files")];
        results.map(|(result, none)| result.map_or(none.into(), |result| result.to_string()))
    }

    /// What a reader should not miss, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let of = |what: &str, is: fn(&ChangedFile) -> bool| {
            let files: Vec<_> = self.files.iter().filter(|file| is(file)).collect();
            (!files.is_empty()).then(|| format!("{what}: {}", names(&files, 0)))
        };
        let mut warnings = vec![];
        if self.command.is_some() {
            warnings.extend(of("tests were changed", |file| file.is_test));
            warnings.extend(of("the check itself may have changed", |file| file.is_check));
        }
        if [self.before, self.after].iter().all(|result| result.is_some_and(|it| it.passed)) {
            warnings.push("the check already passed before, so it does not prove the work".into());
        }
        if self.nothing_run_afterwards {
            warnings.push("files were changed and nothing was run afterwards".into());
        }
        warnings.extend(self.caveats.iter().cloned());
        warnings
    }

    /// All of it in a few lines that are safe for a terminal.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.attempts.iter().map(ToString::to_string).collect();
        if let Some(command) = &self.command {
            let [before, now] = self.results();
            lines.push(format!("check `{command}`: before, it {before}; now, it {now}"));
        }
        let files = names(&Vec::from_iter(&self.files), self.more_files);
        lines.push(format!("files changed: {}", if files.is_empty() { "none" } else { &files }));
        lines.extend(self.warnings().iter().map(|warning| format!("note: {warning}")));
        lines.iter().map(|line| revealed(line).replace('\n', "\\n")).collect()
    }
}

fn names(files: &[&ChangedFile], more: u64) -> String {
    let name = |file: &&ChangedFile| match file.change {
        FileChange::Modified => file.path.clone(),
        change => format!("{} ({change})", file.path),
    };
    let named = files.iter().take(MOST_SHOWN).map(name).collect::<Vec<_>>().join(", ");
    match more + files.len().saturating_sub(MOST_SHOWN) as u64 {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.passed, self.exit_code) {
            (true, _) => write!(f, "passed (exit code 0)"),
            (false, Some(0)) => write!(f, "gave exit code 0, which did not count"),
            (false, Some(code)) => write!(f, "failed (exit code {code})"),
            (false, None) => write!(f, "did not finish"),
        }?;
        f.write_str(if self.clean { " in a clean copy" } else { "" })
    }
}

impl fmt::Display for AttemptSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, model, reason, usage, .. } = self;
        write!(f, "attempt {number} ({model}): {reason} after {usage}")
    }
}
