//! Opening a session, and what a program adds to it.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use windlass_core::RunId;
use windlass_runtime::{AgentBuilder, AskUser, Journal, Model, Respondent, Run, Store, Tool};

use crate::session::Additions;
use crate::{Error, Host, Options, Session, Settings, Source, Warnings};

/// A session that opens when it is awaited.
#[must_use = "a session opens only when it is awaited"]
pub struct SessionBuilder {
    host: Host,
    settings: Settings,
    run: RunId,
    journal: Option<Journal>,
    additions: Additions,
}

impl Host {
    /// A new run, with the tools, approvals, sandbox, checkpoints, secrets and memory of
    /// `windlass run`. Its keys and its store are those of the
    /// [`Environment`](crate::Environment) of `settings`, and not of the host's.
    pub fn session(&self, settings: Settings) -> SessionBuilder {
        let (host, run) = (self.clone(), Store::new_id());
        SessionBuilder { host, settings, run, journal: None, additions: Additions::default() }
    }

    /// An earlier run, with the settings that it recorded. Add the same tools as before.
    /// [`Settings::secrets`] are never recorded: to give them again, use [`session`](Self::session)
    /// and [`named`](SessionBuilder::named).
    pub fn reopen(&self, run: &RunId) -> Result<SessionBuilder, Error> {
        self.reopen_with(self.store()?.open(in_store(run)?)?, None, Options::default())
    }

    /// The run of `journal`, perhaps in another `workspace`, and with these `changes`.
    pub fn reopen_with(
        &self,
        journal: Journal,
        workspace: Option<&Path>,
        changes: Options,
    ) -> Result<SessionBuilder, Error> {
        let recorded = &journal.state().setup().host;
        let settings = Settings::recorded(recorded, workspace, &self.environment)?;
        let session = self.session(settings.with_layer(changes, Source::CommandLine)?);
        Ok(SessionBuilder { run: journal.state().run().clone(), journal: Some(journal), ..session })
    }
}

impl SessionBuilder {
    /// Adds a tool. Unless it only reads, the approval mode and rules apply to it.
    pub fn tool(self, tool: impl Tool) -> Self {
        let tool: Arc<dyn Tool> = Arc::new(tool);
        self.equip(move |agent| agent.tools([tool.clone()]))
    }

    /// Has `change` add to the agent of each message: a person, middleware, verifiers, observers
    /// or instructions. Without a person, a question stops the run as `awaiting_approval`.
    pub fn equip(
        mut self,
        change: impl Fn(AgentBuilder) -> AgentBuilder + Send + Sync + 'static,
    ) -> Self {
        self.additions.to_agent.push(Arc::new(change));
        self
    }

    /// Offers the model `ask_user`, whose questions `respondent` answers.
    pub fn ask_user(mut self, respondent: impl Respondent) -> Self {
        self.additions.ask_user = Some(AskUser::new(respondent));
        self
    }

    /// Takes the steps with `model`, in place of those that the settings name.
    pub fn model(mut self, model: impl Model) -> Self {
        self.additions.model = Some(Arc::new(model));
        self
    }

    /// Gives the run a value of your own, such as a tenant, which each tool call reads with
    /// [`RunInfo::value`](windlass_runtime::RunInfo::value).
    pub fn value(mut self, value: impl Any + Clone + Send + Sync) -> Self {
        self.additions.to_run.push(Arc::new(move |run: Run| run.with_value(value.clone())));
        self
    }

    /// Hands each warning to `listener` as it comes, in place of [`Session::warnings`].
    pub fn on_warning(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.additions.warnings = Warnings::to(listener);
        self
    }

    /// Gives the run this name. If the store has such a run, it goes on under these settings.
    pub fn named(self, run: RunId) -> Self {
        Self { run, journal: None, ..self }
    }

    /// Makes the first stop the last, as in `windlass run`. It then ends and names the run's jobs,
    /// and opening counts as working time.
    pub fn once(mut self) -> Self {
        self.additions.once = true;
        self
    }

    /// Leaves out the system prompt, memory, the plan and sub-agents: an evaluation's baseline.
    #[doc(hidden)]
    pub fn bare(mut self) -> Self {
        self.additions.bare = true;
        self
    }
}

impl IntoFuture for SessionBuilder {
    type Output = Result<Session, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { host, settings, run, journal, additions } = self;
        async move {
            in_store(&run)?;
            Session::open(host, settings, run, journal, additions).await
        }
        .boxed()
    }
}

/// A service's client may have given the name, so it must not be a path to another store.
fn in_store(run: &RunId) -> Result<&RunId, Error> {
    let is_name = Path::new(run.as_str()).file_name().is_some_and(|name| name == run.as_str());
    let absent = || windlass_runtime::Error::NoSuchRun(run.as_str().into()).into();
    is_name.then_some(run).ok_or_else(absent)
}
