//! The embedded model as a [`Model`]: each reply is worked out on a thread of its own.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot};
use windlass_core::{Fault, ModelError, ModelInfo, Reply};
use windlass_runtime::{Model, Progress, Request};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::harness::{self, Ask};
use crate::reporter::Reporter;
use crate::store::{Source, Store};

/// SmolLM2's own. Other models allow more, but a CPU takes minutes to read that much.
const WINDOW: u64 = 8192;
const MAX_OUTPUT: u64 = 1024;

/// A model that runs in this process. It needs no key, and the network only on first use.
///
/// It calls tools under a grammar of its own, so it needs no
/// [`JsonProtocol`](windlass_runtime::JsonProtocol). Clones share one loaded model, and take turns.
///
/// ```
/// use windlass_local::Local;
/// use windlass_runtime::Agent;
///
/// let agent = Agent::builder(Local::new("smollm2-360m")).build()?;
/// # Ok::<(), windlass_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Local {
    name: String,
    window: u64,
    engine: Arc<Mutex<Option<Engine>>>,
}

impl Local {
    /// The name of the model that [`Local::default`] runs.
    pub const DEFAULT: &str = "SmolLM2-1.7B-Instruct";

    /// Names a model. Nothing is read, fetched or checked before the first reply.
    ///
    /// `name` is `smollm2-1.7b`, `smollm2-360m` or `smollm2-135m`; a Hugging Face repository, as
    /// `OWNER/NAME` or `OWNER/NAME:Q8_0`; a `.gguf` file; or a folder of safetensors, as `./NAME`.
    /// The model must be of the Llama, Qwen2 or Qwen3 family, and have a chat template.
    pub fn new(name: impl Into<String>) -> Self {
        let name = Some(name.into()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| Self::DEFAULT.into());
        Self { name, window: WINDOW, engine: Arc::default() }
    }

    /// Sets how many tokens prompt and reply may have together, in place of 8,192.
    /// The model's own limit still holds.
    #[must_use]
    pub fn context_window(self, tokens: u64) -> Self {
        Self { window: tokens, engine: Arc::default(), ..self }
    }

    fn work(&self, slot: &mut Option<Engine>, ask: &Ask, reporter: &Reporter) -> Result<Reply> {
        let engine = match slot {
            Some(engine) => engine,
            None => {
                let store = Store::from_env(|name| std::env::var(name).ok());
                let file = store.fetch(&Source::parse(&self.name)?, reporter)?;
                slot.insert(Engine::load(&file, self.window as usize, reporter)?)
            }
        };
        harness::reply(engine, ask, reporter)
    }

    fn fail(&self, fault: Fault, problem: impl std::fmt::Display) -> ModelError {
        ModelError::new(fault, format!("can't run local/{}: {problem}", self.name))
    }
}

impl Default for Local {
    fn default() -> Self {
        Self::new(Self::DEFAULT)
    }
}

impl std::fmt::Debug for Local {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Local").field("name", &self.name).finish_non_exhaustive()
    }
}

#[async_trait]
impl Model for Local {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new(format!("local/{}", self.name));
        (info.context_window, info.max_output) = (self.window, MAX_OUTPUT.max(self.window / 8));
        info
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        let mut slot = self.engine.clone().lock_owned().await;
        let (model, ask) = (self.clone(), Ask::from(request));
        let ((reporter, mut deltas), (done, outcome)) = (Reporter::new(), oneshot::channel());
        // Not `spawn_blocking`: a tokio runtime waits for those threads when it shuts down.
        std::thread::Builder::new()
            .name("windlass-local".into())
            .spawn(move || drop(done.send(model.work(&mut slot, &ask, &reporter))))
            .map_err(|error| self.fail(Fault::Fatal, error))?;
        while let Some(delta) = deltas.recv().await {
            progress.send(delta);
        }
        match outcome.await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error @ Error::Overflow { .. })) => Err(self.fail(Fault::Overflow, error)),
            // A download has been retried already.
            Ok(Err(error)) => Err(self.fail(Fault::Fatal, error)),
            Err(_) => Err(self.fail(Fault::Fatal, "the engine panicked; its files may be damaged")),
        }
    }
}
