//! A run that is open, over all its messages. This is the one place that starts and resumes runs.

mod user_command;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use windlass_approvals::Mode;
use windlass_approvals::When;
use windlass_checkpoint::WorkingCopy;
use windlass_core::{Answer, Event, NoticeKind, Reason, Record, RunId, State, Stop, tokens};
use windlass_runtime::{
    Agent, AgentBuilder, AskUser, Journal, Model, Remote, Run, RunInfo, Store, UserMessage, lock,
};

use crate::assembly::{CONVENTIONS, Toolbox};
use crate::connectors::Connectors;
use crate::copies;
use crate::hooks::Hooks;
use crate::isolation::{Equip, Isolator};
use crate::models::Models;
use crate::reopening::{reconfigure, reopening};
use crate::surroundings::Surroundings;
use crate::updates::Announcer;
use crate::{Error, Host, Options, Settings, Source, Subscription, Warnings};

/// Work that a session does while this is awaited. An [`interrupt`](Session::interrupt) counts
/// from the moment that it was asked for. Dropping it is like a crash, and the run can be resumed.
pub type Work = BoxFuture<'static, Result<Stop, Error>>;

type Change<T> = Arc<dyn Fn(T) -> T + Send + Sync>;

/// What a program has added to a session.
#[derive(Default)]
pub(crate) struct Additions {
    pub(crate) to_agent: Vec<Change<AgentBuilder>>,
    pub(crate) to_run: Vec<Change<Run>>,
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) ask_user: Option<AskUser>,
    pub(crate) warnings: Warnings,
    pub(crate) once: bool,
    pub(crate) bare: bool,
}

/// A run that is open. Its sandbox, jobs and MCP servers outlive each stop, and end when it closes
/// or its last clone is dropped. Messages take turns, and any clone may steer or interrupt them.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    host: Host,
    run: RunId,
    store: Store,
    additions: Additions,
    settings: Mutex<Settings>,
    /// Locked while a message is worked on, and gone once the session is closed.
    parts: tokio::sync::Mutex<Option<Parts>>,
    /// The journal that the session was reopened from, so that it is read only once.
    journal: Mutex<Option<Journal>>,
    remote: Mutex<Remote>,
    interrupts: watch::Sender<()>,
    announcer: Announcer,
    /// Where steering waits for the hooks, in turn.
    screening: Mutex<Option<JoinHandle<()>>>,
    runtime: Handle,
}

struct Parts {
    models: Models,
    toolbox: Toolbox,
    /// The latest message's agent, whose tools may keep something going.
    agent: Option<Agent>,
    /// The time that opening took, which the first stop of `once` has yet to pay for.
    unpaid: Duration,
    /// Once the hooks of its start have run, what the model has yet to hear from them.
    greeting: Option<Vec<String>>,
    /// The notices from before the first message, when there was no journal to take them.
    untold: Vec<Event>,
}

/// What the user does to set a run going.
#[derive(Default)]
struct Move {
    answer: Option<Answer>,
    message: Option<UserMessage>,
    plan: bool,
    compact: bool,
}

impl Session {
    pub(crate) async fn open(
        host: Host,
        settings: Settings,
        run: RunId,
        journal: Option<Journal>,
        additions: Additions,
    ) -> Result<Self, Error> {
        let Additions { model, warnings, once, .. } = &additions;
        settings.warnings().iter().for_each(|warning| warnings.add(warning));
        let (began, models) =
            (Instant::now(), host.models(&settings, model.clone(), warnings).await?);
        settings.options.check_lanes().map_err(|why| Error::setting("--parallel", why))?;
        let store = settings.home.store();
        let recorded = match &journal {
            Some(journal) => Some(journal.state().setup().host.clone()),
            None if store.has(&run) => Some(store.state(&run)?.setup().host.clone()),
            None => None,
        };
        let settings = copies::place(settings, &run, recorded, warnings).await?;
        let toolbox = open_toolbox(&settings, &additions).await;
        let toolbox = toolbox.inspect_err(|_| copies::discard_unused(&settings, &run))?;
        let unpaid = if *once { began.elapsed() } else { Duration::ZERO };
        Ok(Self(Arc::new(Shared {
            host,
            run,
            store,
            additions,
            settings: Mutex::new(settings),
            parts: Some(Parts {
                models,
                toolbox,
                agent: None,
                greeting: None,
                untold: vec![],
                unpaid,
            })
            .into(),
            journal: Mutex::new(journal),
            remote: Mutex::default(),
            interrupts: watch::Sender::new(()),
            announcer: Announcer::default(),
            screening: Mutex::default(),
            runtime: Handle::current(),
        })))
    }

    /// The run's name. The store has it from the first message on.
    pub fn id(&self) -> &RunId {
        &self.0.run
    }

    /// Where the run is kept.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The settings of the next message.
    pub fn settings(&self) -> Settings {
        lock(&self.0.settings).clone()
    }

    /// The copy that it works in, if it is isolated.
    pub fn copy(&self) -> Result<Option<WorkingCopy>, Error> {
        let settings = self.settings();
        match self.is_started() && settings.options.lanes() > 1 {
            true => copies::of_run(&settings.home, self.id()),
            false => Ok(settings.copy),
        }
    }

    /// Whether it has had a message.
    pub fn is_started(&self) -> bool {
        self.store().has(self.id())
    }

    /// The run as far as it has come.
    pub fn state(&self) -> Result<State, Error> {
        Ok(self.store().state(self.started()?)?)
    }

    /// Its journal, without those of its sub-agents.
    pub fn records(&self) -> Result<Vec<Record>, Error> {
        Ok(self.store().read(self.started()?)?)
    }

    /// The warnings that have come since this was last called.
    pub fn warnings(&self) -> Vec<String> {
        self.0.additions.warnings.take()
    }

    /// Follows the run and its sub-agents from the record with this number; the first is 0.
    pub fn subscribe(&self, from: u64) -> Subscription {
        self.0.announcer.subscribe(self.store().clone(), self.id().clone(), from)
    }

    /// Works on the task, or on a follow-up, until the run stops.
    pub fn send(&self, message: impl Into<UserMessage>) -> Work {
        self.resume(None, Some(message.into()))
    }

    /// Answers the question that the run stopped on, and goes on.
    pub fn answer(&self, answer: Answer) -> Work {
        self.resume(Some(answer), None)
    }

    /// Goes on where the run stopped or was killed, with an answer, a message, both or neither.
    pub fn resume(&self, answer: Option<Answer>, message: Option<UserMessage>) -> Work {
        self.work(Move { answer, message, ..Move::default() })
    }

    /// As [`send`](Self::send), but the model only reads until a person has approved its plan.
    pub fn plan(&self, message: impl Into<UserMessage>) -> Work {
        self.work(Move { message: Some(message.into()), plan: true, ..Move::default() })
    }

    /// Summarises the steps of a stopped run, to make room for what comes next.
    pub fn compact(&self) -> Work {
        self.work(Move { compact: true, ..Move::default() })
    }

    /// Adds to the request. The model sees `text` at its next step. Of the calls that it has
    /// already asked for, only those that read still start.
    pub fn steer(&self, text: impl Into<String>) {
        let (text, hooks) = (text.into(), Hooks::at(When::Message, &lock(&self.0.settings)));
        if hooks.is_empty() {
            return lock(&self.0.remote).steer(text);
        }
        let mut screening = lock(&self.0.screening);
        let (session, earlier) = (self.clone(), screening.take());
        *screening = Some(self.0.runtime.spawn(async move {
            OptionFuture::from(earlier).await;
            match hooks.message(session.id(), &text).await {
                Ok(notes) => {
                    lock(&session.0.remote).steer([vec![text], notes].concat().join("\n\n"))
                }
                Err(refusal) => session.0.additions.warnings.add(refusal),
            }
        }));
    }

    /// Takes back the steering that the model has not seen, which would go to the next message.
    pub fn take_steering(&self) -> Vec<String> {
        lock(&self.0.remote).take_steering()
    }

    /// Stops the work that has been asked for so far, as `interrupted`.
    pub fn interrupt(&self) {
        self.0.interrupts.send_replace(());
    }

    /// Lays what `set` sets over the settings of later messages. If that fails, the old ones stay.
    /// A change to permissions or tools starts the tools anew, and gives the jobs that it ended.
    pub async fn configure(&self, set: impl FnOnce(&mut Options)) -> Result<Vec<String>, Error> {
        let mut layer = Options::default();
        set(&mut layer);
        let Shared { host, additions, parts, .. } = &*self.0;
        let mut parts = parts.lock().await;
        let parts = parts.as_mut().ok_or(Error::Closed)?;
        // Of the approval modes, only read-only needs a sandbox of its own.
        let mut rest = layer.clone();
        let modes = [rest.approval, self.settings().options.approval];
        rest.approval.take_if(|_| !modes.contains(&Some(Mode::ReadOnly)));
        let shapes_tools = rest.shape_tools();
        let settings = self.settings().with_layer(layer, Source::Program)?;
        let models = host.models(&settings, additions.model.clone(), &additions.warnings).await?;
        let mut ended = vec![];
        if shapes_tools {
            let toolbox = open_toolbox(&settings, additions).await?;
            ended = self.end(parts).await;
            parts.toolbox = toolbox;
        }
        parts.toolbox.workspace().set_approval(settings.options.approval);
        (parts.models, *lock(&self.0.settings)) = (models, settings);
        Ok(ended)
    }

    /// Waits for the work in hand, then ends the jobs and the MCP servers. Gives the jobs.
    pub async fn close(&self) -> Vec<String> {
        let parts = self.0.parts.lock().await.take();
        self.release_journal();
        self.0.announcer.close();
        copies::discard_unused(&self.settings(), self.id());
        match parts {
            Some(mut parts) => self.end(&mut parts).await,
            None => vec![],
        }
    }

    pub(crate) fn started(&self) -> Result<&RunId, Error> {
        self.is_started().then(|| self.id()).ok_or(Error::NotStarted)
    }

    /// Tells the readers of a record that no run made.
    pub(crate) fn announce(&self) {
        self.0.announcer.wake();
    }

    /// Lets something else lock the run.
    pub(crate) fn release_journal(&self) {
        lock(&self.0.journal).take();
    }

    async fn end(&self, parts: &mut Parts) -> Vec<String> {
        let (run, mut ended) =
            (RunInfo::new(self.id().clone(), self.store().dir(self.id())), vec![]);
        if let Some(agent) = parts.agent.take() {
            ended = agent.running(&run);
            agent.close_tools(&run).await;
        }
        parts.toolbox.close().await;
        ended
    }

    fn work(&self, next: Move) -> Work {
        let (session, mut interrupts) = (self.clone(), self.0.interrupts.subscribe());
        async move {
            let mut parts = session.0.parts.lock().await;
            let run = session.prepare(parts.as_mut().ok_or(Error::Closed)?, next).await?;
            let remote = run.remote();
            {
                let mut current = lock(&session.0.remote);
                current.take_steering().into_iter().for_each(|text| remote.steer(text));
                *current = remote.clone();
            }
            let mut finishing = std::pin::pin!(run.finish());
            tokio::select! {
                biased;
                _ = interrupts.changed() => remote.interrupt(),
                stop = &mut finishing => return Ok(stop?),
            }
            Ok(finishing.await?)
        }
        .boxed()
    }

    /// The run, with all that the model must hear first, under an agent made for this moment.
    async fn prepare(&self, parts: &mut Parts, next: Move) -> Result<Run, Error> {
        let Move { answer, message, plan, compact } = next;
        let mut journal = lock(&self.0.journal).take();
        if journal.is_none() && self.is_started() {
            journal = Some(self.store().open(self.id())?);
        }
        if journal.is_some() && message.as_ref().is_some_and(|it| !it.earlier.is_empty()) {
            return Err(Error::AlreadyStarted);
        }
        if let Some(journal) = journal.as_ref().filter(|_| self.settings().options.lanes() > 1) {
            self.follow_race(parts, journal).await?;
        }
        let text = message.as_ref().map_or("", |message| &message.text);
        // A message is never summarised, so one that does not fit would end the conversation.
        let (tokens, window) = (tokens::estimate(text), parts.models.main.info().context_window);
        if tokens > window / 4 * 3 && !self.0.additions.once {
            return Err(Error::TooLong { tokens, window });
        }
        let is_idle = message.is_none()
            && journal.as_ref().is_none_or(|journal| {
                compact || journal.state().stop().is_some_and(|it| it.reason == Reason::Answered)
            });
        let notes = match is_idle {
            true => vec![],
            false => self.run_hooks(parts, message.as_ref(), journal.is_some()).await?,
        };
        if plan {
            lock(&self.0.settings).options.plan = Some(true);
        }
        let earlier = journal.as_ref().map_or("", |journal| journal.context().request());
        let task = format!("{earlier}\n{text}");
        let (agent, surroundings, isolator) = self.agent(parts, task.trim()).await?;

        let mut run = match journal {
            None => {
                let task = message.filter(|_| answer.is_none()).ok_or(Error::NotStarted)?;
                agent.start_named(self.id().clone(), task)?
            }
            Some(journal) if compact => {
                journal.state().stop().ok_or(Error::Unfinished)?;
                let conventions = journal.state().setup().host[CONVENTIONS].clone();
                let mut run = agent.compact(journal);
                // The system prompt stays as it was, and so must the record of what it holds.
                run.open_with(|opening| {
                    reconfigure(opening, |setup| setup.host[CONVENTIONS] = conventions)
                });
                run
            }
            Some(journal) => {
                let amend =
                    reopening(agent.setup(), &journal, surroundings.as_ref(), message.is_some());
                let mut run = agent.resume(journal);
                run.open_with(amend);
                let run = answer.into_iter().try_fold(run, Run::with_answer)?;
                message.into_iter().fold(run, Run::with_message)
            }
        };
        run.open_with(|opening| opening.append(&mut parts.untold));
        run.open_with(|opening| opening.extend(notes.iter().map(|it| NoticeKind::News.event(it))));
        run.open_with(|opening| opening.extend(plan.then(|| NoticeKind::PlanFirst.event(""))));
        parts.agent = Some(agent);
        let run = run.with_time_spent(std::mem::take(&mut parts.unpaid));
        let run = self.0.additions.to_run.iter().fold(run, |run, change| change(run));
        Ok(match self.settings().options.lanes() {
            lanes @ 2.. if !compact => run.race(isolator, lanes),
            _ => run,
        })
    }

    /// Moves to the copy of the parallel attempt that the run has kept, if it has kept one.
    async fn follow_race(&self, parts: &mut Parts, journal: &Journal) -> Result<(), Error> {
        let (additions, recorded) = (&self.0.additions, Some(journal.state().setup().host.clone()));
        let settings =
            copies::place(self.settings(), self.id(), recorded, &additions.warnings).await?;
        if settings.options.lanes() == 1 {
            let toolbox = open_toolbox(&settings, additions).await?;
            self.end(parts).await;
            (parts.toolbox, *lock(&self.0.settings)) = (toolbox, settings);
        }
        Ok(())
    }

    /// What the hooks of the session's start and of `message` tell the model.
    async fn run_hooks(
        &self,
        parts: &mut Parts,
        message: Option<&UserMessage>,
        resumed: bool,
    ) -> Result<Vec<String>, Error> {
        let settings = self.settings();
        if parts.greeting.is_none() {
            let hooks = Hooks::at(When::SessionStart, &settings);
            parts.greeting = Some(hooks.start(self.id(), resumed).await?);
        }
        let mut notes = vec![];
        if let Some(message) = message {
            notes = Hooks::at(When::Message, &settings).message(self.id(), &message.text).await?;
        }
        Ok([parts.greeting.replace(vec![]).unwrap_or_default(), notes].concat())
    }

    async fn agent(
        &self,
        parts: &Parts,
        task: &str,
    ) -> Result<(Agent, Option<Surroundings>, Arc<Isolator>), Error> {
        let Additions { to_agent, warnings, once, bare, model, .. } = &self.0.additions;
        let (mut settings, models) = (self.settings(), parts.models.clone());
        if let Some(model) = model {
            // What depends on the model must go by the one that runs.
            settings.options.model = Some(model.info().name);
        }
        let is_small = models.main.info().is_small;
        let (agent, surroundings) = match bare {
            true => {
                (parts.toolbox.bare_agent(&settings, models, warnings)?.system_prompt(""), None)
            }
            false => {
                let (agent, around) =
                    parts.toolbox.agent(&settings, models, task, warnings).await?;
                (agent, Some(around))
            }
        };
        let agent = if *once { agent } else { agent.keep_tools_open() };
        let ask_user = self.0.additions.ask_user.clone().filter(|_| !is_small);
        let agent = ask_user.into_iter().fold(agent, AgentBuilder::tool);
        let (changes, announcer) = (to_agent.clone(), self.0.announcer.clone());
        let store = self.store().clone();
        let equip: Equip = Arc::new(move |agent| {
            let agent = changes.iter().fold(agent, |agent, change| change(agent));
            agent.observer(announcer.clone()).store(store.clone())
        });
        let isolator =
            Isolator::new(settings, parts.models.clone(), equip.clone(), warnings.clone());
        Ok((equip(agent.isolation(isolator.clone())).build()?, surroundings, isolator))
    }
}

/// Starts the tools, within the budget of time.
async fn open_toolbox(settings: &Settings, additions: &Additions) -> Result<Toolbox, Error> {
    let Additions { warnings, once, .. } = additions;
    let time = Duration::from_millis(settings.options.limits().time_ms);
    let connectors = match tokio::time::timeout(time, Connectors::open(settings, warnings)).await {
        Ok(connectors) => connectors?,
        // The run then has no time left, and stops as any other that is out of it.
        Err(_) if *once => {
            warnings.add(Error::SlowStart);
            Connectors::default()
        }
        Err(_) => return Err(Error::SlowStart),
    };
    Toolbox::new(settings, connectors, warnings)
}
