//! A workspace, a store and an agent with two tools: one runs `sh`, and one writes a file.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_checkpoint::{Action, Checkpoints, History, Rewind};
use windlass_core::{Event, Observation, RunId, ToolKind};
use windlass_runtime::{Agent, AgentBuilder, FnTool, Scripted, Store};

/// Each path's mode, and its contents or target.
pub(crate) type Files = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub(crate) struct World {
    pub(crate) root: TempDir,
    pub(crate) dir: PathBuf,
    pub(crate) store: Store,
}

pub(crate) fn sh(dir: &Path, command: &str) {
    let status = Command::new("sh").args(["-ec", command]).current_dir(dir).status().unwrap();
    assert!(status.success(), "{command}");
}

/// Enough files that snapshots follow the kernel's events, where they otherwise walk the workspace.
pub(crate) const FILLER: &str = "mkdir filler; (cd filler; touch $(seq 300))";

pub(crate) fn script(commands: &[&str]) -> Scripted {
    let call = |model: Scripted, command| model.call("bash", json!({ "command": command }));
    commands.iter().fold(Scripted::new(), call).answer("done")
}

impl World {
    pub(crate) fn new(setup: &str) -> Self {
        let root = TempDir::new().unwrap();
        let (dir, store) = (root.path().join("work"), Store::at(root.path().join("runs")));
        fs::create_dir(&dir).unwrap();
        sh(&dir, setup);
        Self { root, dir, store }
    }

    pub(crate) fn sh(&self, command: &str) {
        sh(&self.dir, command);
    }

    pub(crate) fn agent(&self, model: Scripted) -> AgentBuilder {
        let dir = self.dir.clone();
        let bash = FnTool::new("bash", "Runs a command.", move |args: BTreeMap<String, Value>| {
            let command = args["command"].as_str().unwrap().to_owned();
            sh(&dir, &command);
            let mut observation = Observation::new(command);
            observation.facts.job = args.contains_key("background").then_some(1);
            async move { Ok(observation) }
        });
        let dir = self.dir.clone();
        let write =
            FnTool::new("write", "Writes a file.", move |args: BTreeMap<String, String>| {
                fs::write(dir.join(&args["path"]), &args["text"]).unwrap();
                async move { Ok("written".to_owned()) }
            });
        let agent = Agent::builder(model).tool(bash.kind(ToolKind::Command));
        agent.tool(write.kind(ToolKind::Edit)).store(self.store.clone())
    }

    pub(crate) fn checkpoints(&self) -> Checkpoints {
        Checkpoints::new(&self.dir).on_warning(|warning| eprintln!("{warning}"))
    }

    pub(crate) async fn run_with(&self, checkpoints: Checkpoints, model: Scripted) -> RunId {
        self.agent(model).observer(checkpoints).build().unwrap().run("work").await.unwrap().run
    }

    /// Runs each command as a step, and answers in one more.
    pub(crate) async fn run(&self, commands: &[&str]) -> RunId {
        self.run_with(self.checkpoints(), script(commands)).await
    }

    pub(crate) async fn resume(&self, run: &RunId, commands: &[&str]) {
        let agent = self.agent(script(commands)).observer(self.checkpoints()).build().unwrap();
        agent.resume(self.store.open(run).unwrap()).with_message("more").finish().await.unwrap();
    }

    pub(crate) fn plan(&self, run: &RunId, step: u32) -> Rewind {
        Rewind::to(&self.store, run, step, false).unwrap()
    }

    /// Rewinds, and returns what was kept.
    pub(crate) fn rewind(&self, run: &RunId, step: u32) -> Vec<(String, Action)> {
        let rewind = self.plan(run, step);
        let kept = rewind.paths().filter(|(_, action)| action.is_kept());
        let kept = kept.map(|(path, action)| (path.display().to_string(), action)).collect();
        rewind.apply().unwrap();
        kept
    }

    pub(crate) fn undo(&self, run: &RunId) {
        Rewind::undo(&self.store, run, false).unwrap().apply().unwrap();
    }

    pub(crate) fn observations(&self, run: &RunId) -> Vec<Observation> {
        let observed = |event| match event {
            Event::Observed { observation, .. } => Some(observation),
            _ => None,
        };
        self.store
            .read(run)
            .unwrap()
            .into_iter()
            .filter_map(|record| observed(record.event))
            .collect()
    }

    /// Leaves the log as a kill would have, just after the last line that starts with `kind`.
    pub(crate) fn cut_log_after(&self, run: &RunId, kind: &str) {
        let log = fs::read_to_string(self.log(run)).unwrap();
        let line = log.rfind(&format!("\n{{\"{kind}\"")).unwrap() + 1;
        fs::write(self.log(run), &log[..=line + log[line..].find('\n').unwrap()]).unwrap();
    }

    pub(crate) fn history(&self, run: &RunId) -> History {
        History::read(&self.store, run).unwrap()
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or("(absent)".into()).trim().to_owned()
    }

    pub(crate) fn files(&self) -> Files {
        files(&self.dir)
    }

    pub(crate) fn log(&self, run: &RunId) -> PathBuf {
        self.store.dir(run).join("checkpoints/log.jsonl")
    }
}

pub(crate) fn files(root: &Path) -> Files {
    let (mut files, mut dirs) = (Files::new(), vec![root.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            let meta = path.symlink_metadata().unwrap();
            let body = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) if meta.is_file() => fs::read(&path).unwrap(),
                Err(_) => vec![],
            };
            files.insert(path.strip_prefix(root).unwrap().to_owned(), (meta.mode(), body));
            dirs.extend(meta.is_dir().then_some(path));
        }
    }
    files
}
