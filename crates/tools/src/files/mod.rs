//! The five file tools, and the way from a call to the code that does it.

mod bounds;
mod document;
mod edit;
mod list;
mod near;
mod page;
mod read;
mod search;
mod seen;
mod walk;
mod write;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use windlass_core::{Access, Call, ErrorCode, Observation};
use windlass_runtime::{CallContext, FnTool, Tool, ToolError};

use self::bounds::{Bounds, Place};
use crate::{Error, blocking};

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
        Ok(Self { bounds: Bounds::new(root) }.protect(".git/hooks").protect(".git/config"))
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

    /// Never lists, reads or writes `path`, whatever else is allowed.
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        self.bounds.hidden.extend(self.bounds.resolve(path.as_ref()));
        self
    }

    /// The five tools.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let bounds = Arc::new(self.bounds.clone());
        vec![
            tool::<list::List>(&bounds),
            tool::<read::Read>(&bounds),
            tool::<search::Search>(&bounds),
            tool::<write::Write>(&bounds),
            tool::<edit::Edit>(&bounds),
        ]
    }

    /// The diff that a call of `write_file` or `edit_file` would make, for a person to approve.
    /// It is `None` for any other call, and for one that would fail or change nothing.
    pub fn preview(&self, call: &Call) -> Option<String> {
        fn of<A: Action>(bounds: &Bounds, call: &Call) -> Option<String> {
            let action = A::deserialize(&call.args).ok().filter(|_| call.name == A::NAME)?;
            action.diff(&bounds.locate(action.path(), A::ACCESS).ok()?)
        }
        of::<write::Write>(&self.bounds, call).or_else(|| of::<edit::Edit>(&self.bounds, call))
    }
}

/// The arguments of one file tool, and what it does with them once their path is admitted.
trait Action: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const ACCESS: Access;

    fn path(&self) -> &str;

    /// What it would change.
    fn diff(&self, _place: &Place) -> Option<String> {
        None
    }

    /// This may block.
    fn run(&self, job: &Job) -> Result<Observation, ToolError>;
}

/// An admitted call.
struct Job {
    bounds: Arc<Bounds>,
    place: Place,
    context: CallContext,
}

fn tool<A: Action>(bounds: &Arc<Bounds>) -> Arc<dyn Tool> {
    let bounds = bounds.clone();
    let call = move |action: A, context| call(Arc::new(action), bounds.clone(), context);
    Arc::new(FnTool::with_context(A::NAME, A::DESCRIPTION, call).access(A::ACCESS))
}

async fn call<A: Action>(
    action: Arc<A>,
    bounds: Arc<Bounds>,
    context: CallContext,
) -> Result<Observation, ToolError> {
    let asked = action.clone();
    let admit = move || {
        let place = match Place::saved(asked.path(), A::ACCESS, &context) {
            Some(saved) => saved?,
            None => bounds.locate(asked.path(), A::ACCESS)?,
        };
        let question = place.outside.then(|| place.question(A::ACCESS, asked.diff(&place)));
        Ok::<_, ToolError>((Job { bounds, place, context }, question))
    };
    let (job, question) = blocking(admit).await?;
    if let Some(mut question) = question {
        job.context.secrets().mask(&mut question.detail);
        job.place.judge(A::ACCESS, job.context.ask(question).await)?;
    }
    blocking(move || match action.run(&job) {
        Err(_) if job.context.is_cancelled() => Err(cut_short()),
        Err(mut error) if error.code == ErrorCode::FileNotFound => {
            error.message += &near::paths(&job);
            Err(error)
        }
        outcome => outcome,
    })
    .await
}

/// Words a failure of the file system for the model.
fn failure(name: &str, error: io::Error) -> ToolError {
    let (code, what) = match error.kind() {
        ErrorKind::NotFound => (ErrorCode::FileNotFound, " does not exist.".into()),
        ErrorKind::IsADirectory => (
            ErrorCode::InvalidArguments,
            " is a directory. Use list_files to see its files.".into(),
        ),
        ErrorKind::NotADirectory => {
            (ErrorCode::FileNotFound, " can't exist: a directory in that path is a file.".into())
        }
        ErrorKind::PermissionDenied => (ErrorCode::Denied, format!(": {error}.")),
        _ => (ErrorCode::ToolFailed, format!(": {error}.")),
    };
    ToolError::new(code, format!("{name}{what}"))
}

fn invalid(message: impl Into<String>) -> ToolError {
    ToolError::new(ErrorCode::InvalidArguments, message)
}

fn cut_short() -> ToolError {
    ToolError::new(ErrorCode::Interrupted, "the call was cut short, with no effect.")
}
