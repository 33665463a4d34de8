//! What the harness saw a command run into, kept until the model is told.

use std::sync::{Arc, Mutex, Weak};

use crate::lock;

/// A port scan or a crawler must not fill the observation.
const MAX_PER_COMMAND: usize = 10;

/// How an incident bears on the command's result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// The command was told as well, and its result stands.
    Explained,
    /// Its result may not hold on the host.
    Doubtful,
    /// It reached for a process or a port that the host has, and did not find it.
    Missed,
    /// A service that answers here would not start on the host.
    Misleading,
    /// The harness killed a part of it, or took a change back.
    Overruled,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Incident {
    pub(crate) weight: Weight,
    pub(crate) text: String,
}

/// The incidents of one command.
#[derive(Default)]
pub(crate) struct Inbox(Mutex<Vec<Incident>>);

impl Inbox {
    pub(crate) fn add(&self, incident: Incident) {
        let mut kept = lock(&self.0);
        let alike = kept.iter().filter(|other| other.weight == incident.weight).count();
        if alike < MAX_PER_COMMAND && !kept.contains(&incident) {
            kept.push(incident);
        }
    }

    pub(crate) fn take(&self) -> Vec<Incident> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// Hands each incident of one keeper to the commands that are being waited for.
#[derive(Default)]
pub(crate) struct Incidents {
    open: Mutex<Vec<Weak<Inbox>>>,
    /// What background jobs ran into while no command was waited for.
    pub(crate) unclaimed: Inbox,
}

impl Incidents {
    pub(crate) fn subscribe(&self) -> Arc<Inbox> {
        let inbox = Arc::default();
        let mut open = lock(&self.open);
        open.retain(|inbox| inbox.strong_count() > 0);
        open.push(Arc::downgrade(&inbox));
        inbox
    }

    pub(crate) fn is_watched(&self) -> bool {
        lock(&self.open).iter().any(|inbox| inbox.strong_count() > 0)
    }

    pub(crate) fn record(&self, weight: Weight, text: String) {
        let incident = Incident { weight, text };
        let open: Vec<_> = lock(&self.open).iter().filter_map(Weak::upgrade).collect();
        if open.is_empty() {
            return self.unclaimed.add(incident);
        }
        open.iter().for_each(|inbox| inbox.add(incident.clone()));
    }
}
