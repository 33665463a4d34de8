//! A scratch workspace, and runs of scripted calls in it.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_core::{Block, ErrorCode, Event, ModelError, ModelInfo, Observation, Reply};
use windlass_runtime::{Agent, AgentBuilder, Model, Progress, Request, Store, async_trait};
use windlass_tools::{Files, Memory, plan_tool};

pub(crate) type Calls = Vec<(&'static str, Value)>;

/// Makes one call a step. Unlike `Scripted` it keeps no requests, so long runs stay cheap.
struct ScriptedCalls(Mutex<std::vec::IntoIter<(&'static str, Value)>>);

#[async_trait]
impl Model for ScriptedCalls {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted")
    }

    async fn reply(&self, request: Request<'_>, _: &Progress) -> Result<Reply, ModelError> {
        let is_step = !request.context.tools().is_empty();
        let next = is_step.then(|| self.0.lock().unwrap().next()).flatten();
        Ok(Reply::new(vec![
            next.map_or(Block::text("done"), |(name, args)| Block::call(name, args)),
        ]))
    }
}

/// A directory with the workspace `ws` in it, so that `..` is outside.
pub(crate) struct Bench {
    _dir: TempDir,
    pub(crate) root: PathBuf,
    pub(crate) files: Files,
}

impl Bench {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap().join("ws");
        fs::create_dir(&root).unwrap();
        let bench = Self { files: Files::new(&root).unwrap(), root, _dir: dir };
        files.iter().for_each(|(path, text)| bench.put(path, text));
        bench
    }

    pub(crate) fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), bytes).unwrap();
    }

    pub(crate) fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    pub(crate) fn fifo(&self, path: &str) {
        let made = std::process::Command::new("mkfifo").arg(self.root.join(path)).status();
        assert!(made.unwrap().success());
    }

    pub(crate) fn store(&self) -> Store {
        Store::at(self.root.with_file_name("runs"))
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory::new(self.root.with_file_name("memory"), &self.root).runs(self.store())
    }

    pub(crate) fn agent(&self, calls: Calls) -> AgentBuilder {
        Agent::builder(ScriptedCalls(Mutex::new(calls.into_iter())))
            .tools(self.files.tools())
            .tools(self.memory().tools())
            .tools([plan_tool()])
            .store(self.store())
            .host_data(json!({"workspace": self.root}))
            .max_steps(2000)
    }

    pub(crate) fn run(&self, calls: Calls) -> Vec<Observation> {
        observe(self.agent(calls))
    }

    pub(crate) fn call(&self, tool: &'static str, args: Value) -> Observation {
        self.run(vec![(tool, args)]).remove(0)
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// Runs `agent`, and gives the observations in its journal.
pub(crate) fn observe(agent: AgentBuilder) -> Vec<Observation> {
    let agent = agent.build().unwrap();
    let id = block_on(async {
        let run = agent.start("the task").unwrap();
        let id = run.id().clone();
        run.finish().await.unwrap();
        id
    });
    let observations =
        agent.store().read(&id).unwrap().into_iter().filter_map(|record| match record.event {
            Event::Observed { observation, .. } => Some(observation),
            _ => None,
        });
    observations.collect()
}

#[track_caller]
pub(crate) fn assert_says(observation: &Observation, words: &str) {
    assert!(observation.text.contains(words), "no `{words}` in: {}", observation.text);
}

#[track_caller]
pub(crate) fn assert_fails(observation: &Observation, code: ErrorCode, words: &str) {
    assert_eq!(observation.error, Some(code), "{}", observation.text);
    assert_says(observation, words);
}

/// The number that follows the last `words` in `text`.
pub(crate) fn number_after(text: &str, words: &str) -> usize {
    let rest = text.rsplit_once(words).unwrap().1;
    rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}
