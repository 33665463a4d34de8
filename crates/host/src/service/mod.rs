//! Sessions that are held for clients, and work on whether or not anyone is waiting.

mod entry;
mod room;

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use windlass_approvals::Mode;
use windlass_checkpoint::{DiffOptions, Rewind};
use windlass_core::{Answer, RunId};
use windlass_runtime::{Listing, Store, UserMessage, lock};

use self::entry::{Entry, Turn};
use crate::changes::masked_diff;
use crate::settings::on;
use crate::{Ceiling, Error, Host, Request, Session, SessionBuilder, Subscription, Warnings};

/// What a run's client asked for. It also tells a service's runs from the user's others.
const REQUEST_FILE: &str = "request.json";
/// How long a process that was just killed may still hold the locks of its runs.
const DYING: Duration = Duration::from_millis(200);

type Equipment = dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync;

/// Runs for clients, within a [`Ceiling`]. It knows only the runs that a service started in the
/// ceiling's workspaces. Clones are cheap, and share the runs.
#[derive(Clone)]
pub struct Service {
    host: Host,
    ceiling: Arc<Ceiling>,
    warnings: Warnings,
    equipment: Vec<Arc<Equipment>>,
    most_runs: usize,
    /// One for each open session.
    places: Arc<Semaphore>,
    entries: Arc<Mutex<HashMap<RunId, Arc<Entry>>>>,
}

/// A service's run at a glance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Served {
    /// What the store knows of it.
    pub listing: Listing,
    /// Why it is neither running nor stopped, if the service knows.
    pub failure: Option<String>,
}

impl Service {
    /// At most `most_runs` have a session at once. The one that has been idle longest is closed to
    /// make room, and opens again with its next message.
    pub fn new(host: Host, ceiling: Ceiling, most_runs: usize, warnings: Warnings) -> Self {
        let places = Arc::new(Semaphore::new(most_runs.min(Semaphore::MAX_PERMITS)));
        let (ceiling, equipment, entries) = (Arc::new(ceiling), vec![], Arc::default());
        Self { host, ceiling, warnings, equipment, most_runs, places, entries }
    }

    /// Has `change` add to each session, such as a tool.
    #[must_use]
    pub fn equip(
        mut self,
        change: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static,
    ) -> Self {
        self.equipment.push(Arc::new(change));
        self
    }

    /// The operator's options.
    pub fn ceiling(&self) -> &Ceiling {
        &self.ceiling
    }

    /// How many runs may be open at once.
    pub fn most_runs(&self) -> usize {
        self.most_runs
    }

    /// Starts a run, and returns once its task is in the journal.
    pub async fn start(&self, request: Request, task: UserMessage) -> Result<RunId, Error> {
        let run = Store::new_id();
        let turn = self.entry(&run).turn().await?;
        self.work(turn, request, None, Some(task)).await.map(|()| run)
    }

    /// Answers what a run is waiting on, and returns once that is in the journal. Given the id of a
    /// `call`, it answers no other, so that a request that is sent twice can't allow the next one.
    pub async fn answer(
        &self,
        run: &RunId,
        call: Option<&str>,
        answer: Answer,
    ) -> Result<(), Error> {
        let turn = self.known(run)?.turn().await?;
        let waiting = self.store().listing(run)?.stop.and_then(|stop| stop.waiting?.call);
        if call.is_some() && call != waiting.map(|call| call.id.to_string()).as_deref() {
            return Err(windlass_runtime::Error::NotAsking(run.clone()).into());
        }
        self.work(turn, self.request(run)?, Some(answer), None).await
    }

    /// As [`Session::resume`], but returns once any message is in the journal.
    /// `changes` to the options open the session anew, which ends its jobs.
    pub async fn resume(
        &self,
        run: &RunId,
        changes: Request,
        message: Option<UserMessage>,
    ) -> Result<(), Error> {
        let turn = self.known(run)?.turn().await?;
        let request = self.request(run)?.under(changes)?;
        self.work(turn, request, None, message).await
    }

    /// Takes up the runs that were working when an earlier service ended, and names them.
    pub async fn recover(&self) -> Result<Vec<RunId>, Error> {
        let (mut runs, mut recovered) = (self.list()?, vec![]);
        if runs.iter().any(|run| run.listing.running) {
            tokio::time::sleep(DYING).await;
            runs = self.list()?;
        }
        for Served { listing: Listing { id, stop, running, .. }, .. } in runs {
            if stop.is_none() && !running {
                let turn = self.entry(&id).turn().await?;
                self.spawn(turn, self.request(&id)?, None, None, None);
                recovered.push(id);
            }
        }
        Ok(recovered)
    }

    /// Adds to the request of a working run. If the model answers before it has seen `text`, that
    /// becomes a follow-up; after any other stop, it waits for the run to go on.
    pub fn steer(&self, run: &RunId, text: String) -> Result<(), Error> {
        self.known(run)?.steer(text)
    }

    /// Stops a run as `interrupted`, if it is working, and waits for that.
    pub async fn interrupt(&self, run: &RunId) -> Result<(), Error> {
        let entry = self.known(run)?;
        entry.interrupt();
        // Another client may have set it going again since it stopped.
        drop(entry.turn().await);
        Ok(())
    }

    /// Interrupts a run, and ends its jobs and MCP servers. Gives the jobs.
    pub async fn close(&self, run: &RunId) -> Result<Vec<String>, Error> {
        let entry = self.known(run)?;
        entry.interrupt();
        Ok(entry.turn().await?.close().await)
    }

    /// Follows a run from the record with this number, until it is no longer working.
    pub fn subscribe(&self, run: &RunId, from: u64) -> Result<Subscription, Error> {
        Ok(self.known(run)?.subscribe(self.store(), from))
    }

    /// Its runs, the latest first.
    pub fn list(&self) -> Result<Vec<Served>, Error> {
        let runs = self.store().list()?.into_iter();
        Ok(runs.filter(|run| self.request(&run.id).is_ok()).map(|run| self.served(run)).collect())
    }

    /// One of its runs.
    pub fn status(&self, run: &RunId) -> Result<Served, Error> {
        self.request(run)?;
        Ok(self.served(self.store().listing(run)?))
    }

    /// As [`Session::diff`].
    pub async fn diff(&self, run: &RunId) -> Result<String, Error> {
        let (asked, settings) = (self.request(run)?.options()?, self.ceiling.settings().clone());
        if on(asked.no_checkpoints.or(settings.options.no_checkpoints)) {
            return Err(Error::NoCheckpoints);
        }
        let (store, run, options) = (self.store(), run.clone(), DiffOptions::default().standing());
        off_thread(move || masked_diff(&store, &run, &options, &settings)).await
    }

    /// Carries out the rewind that `plan` makes, such as [`Session::plan_undo`], and gives what
    /// `describe` says of it.
    pub async fn rewind<T: Send + 'static>(
        &self,
        run: &RunId,
        plan: impl FnOnce(&Session) -> Result<Rewind, Error> + Send + 'static,
        describe: impl FnOnce(&Rewind) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.known(run)?.turn().await?;
        if self.ceiling.settings().options.approval == Some(Mode::ReadOnly) {
            return Err(Error::Refused("the server is read-only, so it restores no file".into()));
        }
        let session = self.session(&turn, &self.request(run)?).await?;
        off_thread(move || {
            let (plan, _turn) = (plan(&session)?, turn);
            let description = describe(&plan);
            if plan.changed() > 0 {
                session.rewind(plan)?;
            }
            Ok(description)
        })
        .await
    }

    fn store(&self) -> Store {
        self.ceiling.settings().home.store()
    }

    fn served(&self, mut listing: Listing) -> Served {
        let entry = lock(&self.entries).get(&listing.id).cloned();
        let (is_working, failure) = entry.map(|entry| entry.status()).unwrap_or_default();
        listing.stop.take_if(|_| is_working);
        listing.running = is_working || (listing.running && listing.stop.is_none());
        Served { listing, failure }
    }

    fn entry(&self, run: &RunId) -> Arc<Entry> {
        lock(&self.entries).entry(run.clone()).or_insert_with(|| Entry::new(run.clone())).clone()
    }

    fn known(&self, run: &RunId) -> Result<Arc<Entry>, Error> {
        self.request(run).map(|_| self.entry(run))
    }

    /// What `run` was asked, if it is one of this service's.
    fn request(&self, run: &RunId) -> Result<Request, Error> {
        let read = || {
            run.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(())?;
            let bytes = std::fs::read(self.store().dir(run).join(REQUEST_FILE)).ok()?;
            let request: Request = serde_json::from_slice(&bytes).ok()?;
            self.ceiling.has_workspace(request.workspace()?).then_some(request)
        };
        read().ok_or_else(|| windlass_runtime::Error::NoSuchRun(run.to_string()).into())
    }

    fn keep_request(&self, run: &RunId, request: &Request) -> Result<(), Error> {
        if self.request(run).is_ok_and(|kept| kept == *request) {
            return Ok(());
        }
        let dir = self.store().dir(run);
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&dir)?;
            draft.write_all(&serde_json::to_vec(request)?)?;
            draft.as_file().sync_data()?;
            draft.persist(dir.join(REQUEST_FILE)).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(|why| Error::file(dir.join(REQUEST_FILE), why))
    }

    /// Sets the run going, and waits until it has begun.
    async fn work(
        &self,
        turn: Turn,
        request: Request,
        answer: Option<Answer>,
        message: Option<UserMessage>,
    ) -> Result<(), Error> {
        let (tell, told) = oneshot::channel();
        self.spawn(turn, request, answer, message, Some(tell));
        told.await.unwrap_or(Err(Error::Closed))
    }

    /// The run works in a task of its own, which a client that leaves can't cut short. A failure
    /// that nobody waits to be told is kept for its status.
    fn spawn(
        &self,
        turn: Turn,
        request: Request,
        answer: Option<Answer>,
        message: Option<UserMessage>,
        mut tell: Option<oneshot::Sender<Result<(), Error>>>,
    ) {
        let (service, working) = (self.clone(), turn.begin());
        tokio::spawn(async move {
            let run = working.run().clone();
            let outcome = async {
                let session = service.session(&working, &request).await?;
                working
                    .carry_out(&session, answer, message, || {
                        service.keep_request(&run, &request)?;
                        drop(tell.take().map(|tell| tell.send(Ok(()))));
                        Ok(())
                    })
                    .await
            };
            let Err(error) = outcome.await else { return };
            if !service.store().has(&run) {
                working.close().await;
            }
            let failure = error.to_string();
            match tell.filter(|tell| !tell.is_closed()) {
                Some(tell) => {
                    drop(working);
                    let _ = tell.send(Err(error));
                }
                None => {
                    service.warnings.add(format_args!("run {run} can't go on: {failure}"));
                    working.fail(failure);
                }
            }
        });
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Closed)?
}
