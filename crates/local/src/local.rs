//! The embedded model as a [`Model`]: each reply is worked out on a thread of its own.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot};
use windlass_core::{Fault, ModelError, ModelInfo, Reply};
use windlass_runtime::{Assist, Assisted, Model, Progress, Request};

use crate::calling::{self, Ask};
use crate::engine::{Engine, threads};
use crate::error::{Error, Result};
use crate::reporter::Reporter;
use crate::store::{Source, Store};

/// Most models allow more, but a CPU takes minutes to read that much.
const WINDOW: u64 = 8192;
const MAX_OUTPUT: u64 = 1024;

/// A model that runs in this process. It needs no key, and the network only on first use.
///
/// It comes [`Assisted`]. Clones share one loaded model, and take turns.
///
/// ```
/// use windlass_local::Local;
/// use windlass_runtime::Agent;
///
/// let agent = Agent::builder(Local::new("smollm2-360m")).build()?;
/// # Ok::<(), windlass_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Local(Assisted<Embedded>);

#[derive(Clone)]
struct Embedded {
    name: String,
    window: u64,
    engine: Arc<Mutex<Option<Engine>>>,
}

impl Local {
    /// The name of the model that [`Local::default`] runs.
    pub const DEFAULT: &str = "SmolLM3-3B";

    /// Names a model. Nothing is read, fetched or checked before the first reply.
    ///
    /// `name` is `smollm3-3b`, `smollm2-1.7b`, `smollm2-360m` or `smollm2-135m`; a Hugging Face repository, as
    /// `OWNER/NAME` or `OWNER/NAME:Q8_0`; a `.gguf` file; or a folder of safetensors, as `./NAME`.
    /// The model must be of the Llama, SmolLM3, Qwen2 or Qwen3 family, and have a chat template.
    pub fn new(name: impl Into<String>) -> Self {
        let name = Some(name.into()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| Self::DEFAULT.into());
        let model = Embedded { name, window: WINDOW, engine: Arc::default() };
        Self(Assisted::new(model).in_plain_words())
    }

    /// Sets how many tokens prompt and reply may have together, in place of 8,192.
    /// The model's own limit still holds.
    #[must_use]
    pub fn context_window(mut self, tokens: u64) -> Self {
        (self.0.model.window, self.0.model.engine) = (tokens, Arc::default());
        self
    }

    /// Sets how much it is helped, in place of [`Assist::All`].
    #[must_use]
    pub fn assist(self, assist: Assist) -> Self {
        Self(self.0.assist(assist))
    }

    /// The engine's speed and logits on `text`, and the file that it ran. This blocks.
    #[doc(hidden)]
    pub fn rates(&self, text: &str, steps: usize) -> Result<serde_json::Value, ModelError> {
        let (model, (reporter, _updates)) = (&self.0.model, Reporter::new());
        let measured = model.load(&reporter).and_then(|(mut engine, file)| {
            let mut rates = threads().install(|| engine.rates(text, steps, &reporter))?;
            rates["file"] = file.to_string_lossy().into();
            Ok(rates)
        });
        measured.map_err(|error| model.fail(Fault::Fatal, error))
    }
}

impl Embedded {
    fn load(&self, reporter: &Reporter) -> Result<(Engine, PathBuf)> {
        let store = Store::from_env(|name| std::env::var(name).ok());
        let file = store.fetch(&Source::parse(&self.name)?, reporter)?;
        let load = || Engine::load(&file, self.window as usize, &store.prompts(), reporter);
        Ok((threads().install(load)?, file))
    }

    fn work(&self, slot: &mut Option<Engine>, ask: &Ask, reporter: &Reporter) -> Result<Reply> {
        let engine = match slot {
            Some(engine) => engine,
            None => slot.insert(self.load(reporter)?.0),
        };
        threads().install(|| calling::reply(engine, ask, reporter))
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
        f.debug_struct("Local").field("name", &self.0.model.name).finish_non_exhaustive()
    }
}

#[async_trait]
impl Model for Local {
    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        self.0.reply(request, progress).await
    }
}

#[async_trait]
impl Model for Embedded {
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
