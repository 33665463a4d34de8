//! What the user should know, although the work goes on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use windlass_runtime::lock;

type Listener = dyn Fn(&str) + Send + Sync;

/// Where warnings go, from any thread. Each is given once. By default they are kept until taken.
#[derive(Clone, Default)]
pub struct Warnings {
    listener: Option<Arc<Listener>>,
    seen: Arc<Mutex<HashSet<String>>>,
    kept: Arc<Mutex<Vec<String>>>,
}

impl Warnings {
    /// Hands each to `listener` as it comes.
    pub fn to(listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// Those that were kept since this was last called.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.kept))
    }

    /// Gives a warning, unless it has been given.
    pub fn add(&self, warning: impl ToString) {
        let warning = warning.to_string();
        if !lock(&self.seen).insert(warning.clone()) {
            return;
        }
        match &self.listener {
            Some(listener) => listener(&warning),
            None => lock(&self.kept).push(warning),
        }
    }
}
