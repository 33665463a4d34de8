//! Opening a service's sessions, and closing idle ones to make room.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use windlass_runtime::lock;

use super::Service;
use super::entry::{Entry, Turn};
use crate::{Error, Request, Session};

impl Service {
    /// Closes the sessions that have been idle for `time`, with their jobs. Call it now and then.
    pub async fn close_idle(&self, time: Duration) {
        for (_, entry) in self.idle().into_iter().filter(|(idle, _)| *idle >= time) {
            if let Some(turn) = entry.try_turn() {
                turn.close().await;
            }
        }
        lock(&self.entries).retain(|_, entry| Arc::strong_count(entry) > 1 || entry.has_anything());
    }

    /// The run's session under `request`, which the ceiling judges whenever one is opened.
    pub(super) async fn session(&self, turn: &Turn, request: &Request) -> Result<Session, Error> {
        if let Some(session) = turn.session_under(request) {
            return Ok(session);
        }
        let settings = self.ceiling.admit(request)?;
        turn.close().await;
        let (place, warnings) = (self.place().await?, self.warnings.clone());
        let session = self.host.session(settings).named(turn.run().clone());
        let session = session.on_warning(move |text| warnings.add(text));
        let session = self.equipment.iter().fold(session, |session, change| change(session));
        turn.open(session, request.clone(), place).await
    }

    async fn place(&self) -> Result<OwnedSemaphorePermit, Error> {
        loop {
            if let Ok(place) = self.places.clone().try_acquire_owned() {
                return Ok(place);
            }
            let idle = self.idle();
            let (_, oldest) = idle.first().ok_or(Error::Full(self.most_runs))?;
            let turn = match idle.iter().find_map(|(_, entry)| entry.clone().try_turn()) {
                Some(turn) => turn,
                // It has just stopped, and is tidying up.
                None => oldest.turn().await.map_err(|_| Error::Full(self.most_runs))?,
            };
            turn.close().await;
        }
    }

    /// The open sessions that are not working, and for how long, the longest first.
    fn idle(&self) -> Vec<(Duration, Arc<Entry>)> {
        let entries = lock(&self.entries);
        let idle = entries.values().filter_map(|entry| Some((entry.idle_for()?, entry.clone())));
        let mut idle: Vec<_> = idle.collect();
        idle.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        idle
    }
}
