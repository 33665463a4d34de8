//! The file tools of a workspace.

mod action;
mod bounds;
mod change;
mod changed_lines;
mod consent;
mod document;
mod edit;
mod failures;
mod file_call;
mod leads;
mod list;
mod near;
mod nested_rules;
mod notebook;
mod page;
mod patch;
mod read;
mod search;
mod seen;
mod syntax;
mod text_file;
mod walk;
mod words;
mod write;

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use windlass_core::Call;
use windlass_runtime::{Hidden, Middleware, Protected, Secrets, StandIn, Tool};

use self::action::{Action, tool};
use self::bounds::{Bounds, Describer, Place};
pub use self::leads::Leads;
use self::nested_rules::WithRules;
use crate::Error;

/// `list_files`, `read_file`, `search_files`, `write_file` and `edit_file`, for one workspace.
///
/// A path outside it needs a person's consent, unless it was allowed here. Relative paths start at
/// the workspace, and each path covers everything under it.
///
/// ```
/// let tools = windlass_tools::Files::new(".")?.allow_read("/usr/include").hide(".env").tools();
/// assert_eq!(tools.len(), 5);
/// # Ok::<(), windlass_tools::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Files {
    bounds: Bounds,
    rule_tokens: Option<u64>,
}

impl Files {
    /// Tools confined to `workspace`. They never write inside a `.git` directory, whose hooks and
    /// config run programs.
    pub fn new(workspace: impl AsRef<Path>) -> Result<Self, Error> {
        let path = workspace.as_ref();
        let root = path.canonicalize().map_err(Error::reading(path))?;
        if !root.is_dir() {
            return Err(Error::reading(path)(ErrorKind::NotADirectory.into()));
        }
        // These two may be links to elsewhere in the workspace.
        Ok(Self { bounds: Bounds::new(root), rule_tokens: None }
            .protect(".git/hooks")
            .protect(".git/config"))
    }

    /// Lets `path` be read without asking.
    pub fn allow_read(mut self, path: impl AsRef<Path>) -> Self {
        self.bounds.readable.extend(self.bounds.resolve(path.as_ref()));
        self
    }

    /// Lets `path` be read and written without asking.
    pub fn allow_write(mut self, path: impl AsRef<Path>) -> Self {
        self.bounds.writable.extend(self.bounds.resolve(path.as_ref()));
        self
    }

    /// Never writes `path`, whatever else is allowed.
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        self.bounds.protected.extend(self.bounds.resolve(path.as_ref()));
        self
    }

    /// Never writes what `protected` covers, whatever else is allowed.
    pub fn protected(mut self, protected: Protected) -> Self {
        self.bounds.protected_globs = protected;
        self
    }

    /// Takes each path of the original for that of the copy.
    pub fn stand_in(mut self, stand_in: StandIn) -> Self {
        self.bounds.stand_in = Some(stand_in);
        self
    }

    /// Never lists, reads or writes `path`, whatever else is allowed.
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        let real = self.bounds.resolve(path.as_ref());
        self.bounds.hidden = real.into_iter().fold(self.bounds.hidden, Hidden::path);
        self
    }

    /// Hides what `hidden` does, in place of what was hidden so far.
    pub fn hidden(mut self, hidden: Hidden) -> Self {
        self.bounds.hidden = hidden;
        self
    }

    /// Gives the model a subdirectory's `AGENTS.md`, in at most `max_tokens`, when a call first
    /// names a path in it. [`Conventions`](crate::Conventions) has those of the workspace and above.
    pub fn nested_rules(self, max_tokens: u64) -> Self {
        Self { rule_tokens: Some(max_tokens), ..self }
    }

    /// Lets `read_file` show what `describe` says of a binary file, such as a workbook. It is given
    /// the real path of a file that may be read, and may block.
    pub fn describe_binary(
        mut self,
        describe: impl Fn(&Path) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.bounds.describer = Some(Describer(Arc::new(describe)));
        self
    }

    /// The workspace's paths in about `bytes`, as `list_files` would give them. This blocks, for up
    /// to a second.
    pub fn overview(&self, bytes: usize) -> String {
        list::overview(&self.bounds, &self.bounds.root, bytes).0
    }

    /// Leads for work on `task`. What they quote is masked with `secrets`.
    pub fn leads(&self, task: &str, secrets: Secrets) -> Leads {
        Leads::new(self.bounds.clone(), task, secrets)
    }

    /// The five tools.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let bounds = Arc::new(self.bounds.clone());
        let tools = [
            tool::<list::List>(&bounds),
            tool::<read::Read>(&bounds),
            tool::<search::Search>(&bounds),
            tool::<write::Write>(&bounds),
            tool::<edit::Edit>(&bounds),
        ];
        match self.rule_tokens {
            Some(tokens) => tools.map(|tool| WithRules::around(tool, &bounds, tokens)).into(),
            None => tools.into(),
        }
    }

    /// `apply_patch`, for a model that is trained on it. It has the same bounds as the five.
    pub fn patch_tool(&self) -> Arc<dyn Tool> {
        let bounds = Arc::new(self.bounds.clone());
        let with_rules = |tool, tokens| WithRules::around(tool, &bounds, tokens);
        self.rule_tokens.into_iter().fold(patch::tool(&bounds), with_rules)
    }

    /// Makes a person's consent to a change hold only for the file as it was when they were asked.
    /// Add it just before the middleware that asks.
    pub fn consent_guard(&self) -> impl Middleware + use<> {
        consent::ShownStates(Arc::new(self.bounds.clone()))
    }

    /// The diff that a call of one of these tools would make, for a person to approve. It is
    /// `None` for any other call, and for one that would fail or change nothing.
    pub fn preview(&self, call: &Call) -> Option<String> {
        fn of<A: Action>(bounds: &Bounds, call: &Call) -> Option<Vec<(Place, String)>> {
            let action = A::deserialize(&call.args).ok()?;
            let place = bounds.locate(action.path(), A::ACCESS).ok()?;
            action.diff(&place).map(|diff| vec![(place, diff)])
        }
        let diffs = match call.name.as_str() {
            write::Write::NAME => of::<write::Write>(&self.bounds, call),
            edit::Edit::NAME => of::<edit::Edit>(&self.bounds, call),
            patch::NAME => patch::preview(call.args["input"].as_str()?, &self.bounds),
            _ => None,
        };
        let masked = |(place, mut diff): (Place, String)| {
            // The run may not have come across this `.env` file yet.
            if !self.bounds.hidden.is_revealed(&place.real) {
                Secrets::default().mask_diff(&mut diff);
            }
            diff
        };
        Some(diffs?.into_iter().map(masked).collect()).filter(|diff: &String| !diff.is_empty())
    }
}
