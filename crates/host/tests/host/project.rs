//! A throwaway home and workspace.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_core::{Context, Message};
use windlass_host::{Environment, Host, SessionBuilder, Settings};
use windlass_runtime::Scripted;

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.path("")).unwrap();
        project
    }

    /// A path in the workspace. `../windlass` is `WINDLASS_HOME`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn environment(&self, more: &[(&str, &str)]) -> Environment {
        let [home, own] = ["home", "windlass"].map(|name| self.0.path().join(name));
        let places = [("HOME", home.to_str().unwrap()), ("WINDLASS_HOME", own.to_str().unwrap())];
        Environment::new(places.iter().chain(more).copied())
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings::load_in(self.path(""), &self.environment(&[])).unwrap()
    }

    pub(crate) fn host(&self) -> Host {
        Host::in_environment(self.environment(&[]))
    }

    pub(crate) fn session(&self, model: &Scripted) -> SessionBuilder {
        self.host().session(self.settings()).model(model.clone())
    }
}

pub(crate) fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

/// What the harness has said in `context`.
pub(crate) fn notices(context: &Context) -> Vec<&str> {
    let notices = context.messages().iter().filter_map(|message| match message {
        Message::Notice { text } => Some(text.as_str()),
        _ => None,
    });
    notices.collect()
}

/// The text of the latest observation in `context`.
pub(crate) fn last_result(context: &Context) -> &str {
    let mut results = context.messages().iter().rev().filter_map(|message| match message {
        Message::Step { observations, .. } => observations.last(),
        _ => None,
    });
    &results.next().unwrap().text
}
