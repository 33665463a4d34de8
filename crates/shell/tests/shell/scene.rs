//! What the tests of the sandbox share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use windlass_core::{Answer, Question};
use windlass_runtime::{Person, async_trait};
use windlass_shell::{Confinement, Shell, ShellBuilder};

pub(crate) const COMMIT: &str =
    "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m";

/// A workspace, and beside it a directory that is not to be touched.
pub(crate) struct Scene {
    pub(crate) root: TempDir,
    pub(crate) workspace: PathBuf,
    pub(crate) outside: PathBuf,
}

macro_rules! scene {
    ($($program:literal),*) => {
        match $crate::scene::Scene::new(&[$($program),*]) {
            Ok(scene) => scene,
            Err(why) => return windlass_fake::skip(why),
        }
    };
}

pub(crate) use scene;

impl Scene {
    pub(crate) fn new(programs: &[&str]) -> Result<Self, String> {
        let confinement = Shell::builder(".").build().confinement();
        if confinement != Confinement::Full {
            return Err(format!("the sandbox here is {confinement:?}"));
        }
        for program in programs {
            let found = Command::new(program).arg("--version").output();
            found.map_err(|_| format!("there is no {program}"))?;
        }
        let root = TempDir::new().unwrap();
        let [workspace, outside] = ["work", "outside"].map(|name| root.path().join(name));
        [&workspace, &outside].into_iter().try_for_each(fs::create_dir).unwrap();
        fs::write(outside.join("file"), "original").unwrap();
        Ok(Self { root, workspace, outside })
    }

    pub(crate) fn shell(&self) -> ShellBuilder {
        Shell::builder(&self.workspace)
    }

    /// Runs a script in the workspace, with no sandbox.
    pub(crate) fn host(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        let done = bash.args(["-ec", script]).current_dir(&self.workspace).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap()
    }
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[track_caller]
pub(crate) fn assert_all(texts: &[String], start: &str) {
    texts.iter().for_each(|text| assert!(text.starts_with(start), "{text}"));
}

/// Gives one answer to everything, and keeps the questions.
#[derive(Clone)]
pub(crate) struct Answering(pub(crate) Answer, pub(crate) Arc<Mutex<Vec<Question>>>);

#[async_trait]
impl Person for Answering {
    async fn answer(&self, question: &Question) -> Option<Answer> {
        self.1.lock().unwrap().push(question.clone());
        Some(self.0.clone())
    }
}
