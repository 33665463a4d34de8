//! A process that serves a task queue.

#[expect(dead_code, reason = "the SDK also makes handles, and workflows use those in `wire.rs`")]
mod activities;
mod claims;
mod log;
mod open_runs;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use windlass_host::{Ceiling, Environment, Host, Options, Settings, Source, Warnings};
use windlass_runtime::{AgentBuilder, Store, Tool};

use self::activities::WorkerActivities;
use self::log::warn;
use self::open_runs::{Equipment, OpenRuns};
use crate::server::ServerFlags;
use crate::workflow::{ReadWorkflow, RunWorkflow};

/// How long the operations of a worker that is shutting down have before they are cut short.
const GRACE: Duration = Duration::from_secs(25);
/// How many it runs at once. An activity mostly waits, and one that can't start moves its run away.
const ACTIVITY_SLOTS: usize = 2000;
const WORKFLOW_SLOTS: usize = 200;
/// How long a workflow task waits for the worker that has the workflow in memory.
const STICKY_WAIT: Duration = Duration::from_secs(3);
const SWEEP_EVERY: Duration = Duration::from_secs(2);

/// The operator's options: the defaults of every run, and the widest that one may ask for.
#[derive(Parser)]
#[command(name = "worker", no_binary_name = true)]
pub(crate) struct WorkerFlags {
    /// Runs may work in this directory or below it; may repeat
    #[arg(long, value_name = "DIR", required = true)]
    workspace: Vec<PathBuf>,
    /// Runs may also name this provider or model; may repeat
    #[arg(long, value_name = "PROVIDER[/NAME]")]
    allow_model: Vec<String>,
    #[command(flatten)]
    options: Box<Options>,
    #[command(flatten)]
    server: ServerFlags,
}

/// A worker whose runs have the tools of `windlass run`, and any that you add.
///
/// All workers of a task queue must add the same.
#[must_use]
pub struct Worker {
    host: Host,
    ceiling: Ceiling,
    server: ServerFlags,
    equipment: Vec<Equipment>,
}

/// Why a worker could not start, or could not go on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn of(cause: impl std::fmt::Display) -> Self {
        Self(format!("{cause:#}"))
    }
}

impl Worker {
    /// A worker with the options of `windlass-temporal worker`, such as `["--workspace", "/srv"]`.
    pub fn from_args(args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let args =
            WorkerFlags::try_parse_from(args.into_iter().map(Into::into)).map_err(Error::of)?;
        Self::new(args).map_err(Error::of)
    }

    pub(crate) fn new(flags: WorkerFlags) -> Result<Self> {
        let WorkerFlags { workspace, allow_model, options, server } = flags;
        let own = Settings::of_user(&Environment::current())?;
        let mut own = own.with_layer(*options, Source::CommandLine)?;
        (own.hidden, own.secrets) = server.credentials()?;
        let host = Host::new();
        // A wrong model should fail now, and not in the first run.
        if let Some(model) = &own.options.model {
            host.check_model(model, &own)?;
        }
        let ceiling = Ceiling::new(own, &workspace, allow_model, &Warnings::to(|text| warn(text)))?;
        Ok(Self { host, ceiling, server, equipment: vec![] })
    }

    /// Gives every run this tool. If it only reads, say so, and it is run again after a crash.
    pub fn tool(self, tool: impl Tool) -> Self {
        let tool: Arc<dyn Tool> = Arc::new(tool);
        self.equip(move |agent| agent.tools([tool.clone()]))
    }

    /// Has `change` add to every run's agent: middleware, verifiers, observers or instructions.
    /// A run's store is the worker's, and its questions go to Temporal's clients.
    pub fn equip(
        mut self,
        change: impl Fn(AgentBuilder) -> AgentBuilder + Send + Sync + 'static,
    ) -> Self {
        self.equipment.push(Box::new(change));
        self
    }

    /// Serves the task queue until `shutdown` ends, and then hands its runs to the other workers.
    ///
    /// Workflows live on the thread that awaits this, so it can't be spawned.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.work(shutdown).await.map_err(Error::of)
    }

    pub(crate) async fn work(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let Self { host, ceiling, server, equipment } = self;
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let client = server
            .connect(claims::converter(ceiling.settings().home.data.join("payloads")))
            .await?;
        let queue = server.queue();
        let home = format!("{queue}@{}", Store::new_id());
        let runs = Arc::new(OpenRuns::new(host, ceiling, equipment));
        let options = |queue: &str| {
            let slots = FixedSizeSlotSupplier::new;
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
                .activity_task_slot_supplier(slots(ACTIVITY_SLOTS))
                .local_activity_task_slot_supplier(slots(1))
                .nexus_task_slot_supplier(slots(1));
            WorkerOptions::new(queue)
                .register_activities(WorkerActivities::new(runs.clone(), home.clone()))
                .deployment_options(WorkerDeploymentOptions::from_build_id(
                    env!("CARGO_PKG_VERSION").into(),
                ))
                .tuner(tuner.build())
                .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
                .max_heartbeat_throttle_interval(activities::HEARTBEAT)
                .graceful_shutdown_period(GRACE)
        };
        let shared = options(queue)
            .register_workflow::<RunWorkflow>()?
            .register_workflow::<ReadWorkflow>()?;
        let mut shared = temporalio_sdk::Worker::new(&runtime, client.clone(), shared.build())?;
        let mut own = temporalio_sdk::Worker::new(&runtime, client, options(&home).build())?;

        let (stop_shared, stop_own) = (shared.shutdown_handle(), own.shutdown_handle());
        let stopping = async {
            shutdown.await;
            warn(format_args!(
                "shutting down; running activities have {} seconds",
                GRACE.as_secs()
            ));
            stop_shared();
            stop_own();
            std::future::pending().await
        };
        let sweeping = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                runs.sweep(false).await;
            }
        };
        warn(format_args!("serving the task queue `{queue}`"));
        let outcome = tokio::select! {
            outcome = async { tokio::try_join!(shared.run(), own.run()) } => outcome,
            never = stopping => never,
            never = sweeping => never,
        };
        runs.sweep(true).await;
        outcome.map(drop).context("the worker failed")
    }
}
