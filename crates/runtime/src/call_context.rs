//! What a running tool may know about its call, and ask of the harness.

use std::any::Any;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use windlass_core::{Answer, CallId, Decision, Grant, Question};

use crate::clock::Clock;
use crate::{Delta, Progress, RunInfo, Secrets, outputs};

/// A running call's question, and where the answer goes.
pub(crate) type Consultation = (CallId, Question, oneshot::Sender<Answer>);

/// A running call's view of its run. Clones are cheap, and any thread may use one.
#[derive(Clone)]
pub struct CallContext {
    pub(crate) id: CallId,
    pub(crate) grant: Grant,
    pub(crate) run: Arc<RunInfo>,
    pub(crate) secrets: Secrets,
    /// The calling agent's parts. Only `delegate.rs` opens them, so a tool need not know of agents.
    pub(crate) caller: Arc<dyn Any + Send + Sync>,
    pub(crate) clock: Clock,
    pub(crate) progress: Progress,
    pub(crate) cancel: CancellationToken,
    pub(crate) consult: mpsc::Sender<Consultation>,
    /// Set when a sub-agent stopped on a question or a rule, which holds for its caller too.
    pub(crate) passed_up: Arc<OnceLock<Decision>>,
}

impl CallContext {
    /// The call's place in its run.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The run.
    pub fn run(&self) -> &RunInfo {
        &self.run
    }

    /// The most text that reaches the model whole. A tool that can page should stay within it;
    /// anything longer is stored and cut.
    pub fn max_bytes(&self) -> usize {
        self.grant.max_bytes
    }

    /// Ends when the run is interrupted or out of time.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Whether the run is interrupted or out of time, for blocking work to check now and then.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Whether a person approved this very call, when middleware asked.
    pub fn is_approved(&self) -> bool {
        self.grant.answer.as_ref().is_some_and(Answer::is_yes)
    }

    /// Whether the call must change nothing, as before a plan is approved. Only a tool that
    /// [has a mode](windlass_core::ToolSpec::has_read_only_mode) for that is called so.
    pub fn reads_only(&self) -> bool {
        self.grant.reads_only
    }

    /// Asks a person for more rights in the middle of the call, unless they have already said
    /// "always" to the question's rule. With nobody there it gives `None`, and the run goes on.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        self.consult.send((self.id, question, reply)).await.ok()?;
        answer.await.ok()
    }

    /// Shows whoever is watching the end of the call's output so far. The model does not see it.
    pub fn show(&self, tail: &str) {
        let mut tail = tail.to_owned();
        self.secrets.mask(&mut tail);
        self.progress.send(Delta::Output { call: self.id, tail });
    }

    /// What must be masked in anything that the tool stores itself.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Creates the file of this call's whole output, for a tool that streams UTF-8 into it.
    ///
    /// After a crash, the model is shown what it holds. It is kept only if the observation has
    /// [`full_bytes`](windlass_core::Observation::full_bytes).
    pub fn create_output(&self) -> io::Result<File> {
        outputs::create(&self.run.dir, self.id)
    }

    /// The file that holds the whole output of an earlier call of this run, if there was such a
    /// call. [`CallId::from_handle`] reads the name by which the model knows it.
    pub fn saved_output(&self, call: CallId) -> io::Result<Option<PathBuf>> {
        outputs::find(&self.run.dir, call)
    }
}
