//! The agent under evaluation: that of `windlass run`, put into each case's workspace.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use windlass::host::{Options, Protocol, Warnings};
use windlass::tools::{Confinement, Mode};
use windlass::trace::Trace;
use windlass::{
    Assist, Context, Delta, Host, JsonProtocol, Model, Request, Settings, Stop, Store, Verifier,
    Workspace,
};
use windlass_eval::{Attempt, Results, Subject, Suite};

use super::progress;
use crate::commands::show;
use crate::display::warn;
use crate::exit::misuse;

pub(super) struct Tested {
    host: Host,
    settings: Settings,
    /// None while every case is played by a script.
    model: Option<Arc<dyn Model>>,
    judge: Option<Arc<dyn Model>>,
    bare: bool,
    /// Shared by the trials, so that each is given once.
    warnings: Warnings,
}

impl Tested {
    pub(super) fn new(mut settings: Settings, suite: &Suite) -> Result<Self> {
        // Earlier runs and results may hold the answers.
        let earlier =
            ["runs", "memory", "evals", "workspaces"].map(|name| settings.home.data.join(name));
        settings.hidden.extend(suite.secret_paths().into_iter().chain(earlier));
        settings.options.no_memory = Some(true);
        // Each trial has a copy of its own already, and that is what the checks look at.
        if settings.options.isolate.take() == Some(true) {
            warn("--isolate is not used: each trial has its own copy, and gets no clean recheck");
        }
        if settings.options.is_isolated() {
            return Err(misuse("an evaluation can't use --parallel; use --attempts"));
        }
        match Workspace::new(&settings).shell().build().confinement() {
            Confinement::None(why) if settings.options.no_sandbox != Some(true) => {
                return Err(misuse(format!(
                    "there is no sandbox ({why}), so the agent could read the checks, and the suite's commands would have all your rights; --no-sandbox goes on anyway"
                )));
            }
            Confinement::None(_) => warn(
                "with no sandbox, the agent's commands can read and change the checks, and the suite's commands have all your rights",
            ),
            Confinement::Partial(_) => {
                warn("with a partial sandbox, the agent's commands may be able to read the checks")
            }
            _ => {}
        }
        let (host, warnings) = (Host::new(), Warnings::to(|text| warn(text)));
        Ok(Self { host, settings, model: None, judge: None, bare: false, warnings })
    }

    pub(super) async fn choose_models(
        &mut self,
        suite: &Suite,
        bare: bool,
        judge: Option<&str>,
    ) -> Result<()> {
        if let (Some(case), None) = (suite.cases().iter().find(|case| case.needs_judge()), judge) {
            bail!("{} has a model-judged check; name its model with --judge", case.name());
        }
        let warnings = windlass::host::Warnings::to(|text| warn(text));
        if let Some(name) = judge {
            self.judge = Some(self.host.model(name, &self.settings, &warnings).await?);
        }
        if suite.cases().iter().all(|case| case.is_playback()) {
            return Ok(());
        }
        self.bare = bare;
        let options = &mut self.settings.options;
        if bare {
            without_rules(options);
            options.assist = Some(Assist::Off);
            (options.verify, options.stall_repeats, options.protocol) =
                (None, Some(0), Some(Protocol::Native));
        }
        let Options { fallback_model, summary_model, escalate, .. } = &self.settings.options;
        for name in fallback_model.iter().chain(summary_model).chain(escalate) {
            self.host.check_model(name, &self.settings)?;
        }
        self.model = Some(
            self.host.model(self.settings.options.model_name(), &self.settings, &warnings).await?,
        );
        Ok(())
    }

    pub(super) fn is_embedded(&self) -> bool {
        self.model.is_some() && self.settings.options.is_embedded()
    }

    /// Has the embedded model say one token, so that no trial's time holds its loading.
    pub(super) async fn load_model(&self) -> Result<()> {
        if let Some(model) = self.model.as_ref().filter(|_| self.is_embedded()) {
            let progress = windlass::Progress::new(|delta| match delta {
                Delta::Status(text) => warn(text),
                Delta::Meter { label, done, total } => {
                    progress::show(&format!("{label} {}%", done * 100 / total.max(1)))
                }
                _ => {}
            });
            let context = Context::from_prompt("Hello.");
            let mut request = Request::new(&context, 1);
            request.is_step = false;
            model.reply(request, &progress).await?;
        }
        Ok(())
    }

    pub(super) fn label(&self) -> String {
        let name = self.model.as_ref().map_or("scripted".into(), |model| model.info().name);
        if self.bare { format!("{name} in a bare loop") } else { name }
    }

    /// All that must stay the same for an evaluation to resume.
    pub(super) fn description(&self) -> Value {
        json!({
            "windlass": env!("CARGO_PKG_VERSION"),
            "agent": self.label(),
            "judge": self.judge.as_ref().map(|judge| judge.info().name),
            "options": self.settings.record()["options"],
        })
    }

    /// The latest folder for this suite and these settings if it is unfinished, or else a new one.
    pub(super) fn usual_dir(&self, suite: &Suite) -> PathBuf {
        let names: Vec<_> = suite.cases().iter().map(|case| case.name()).collect();
        let hash = blake3::hash(json!([names, self.description()]).to_string().as_bytes()).to_hex();
        let parent = self.settings.home.data.join("evals");
        let dirs =
            (1..).map(|number| parent.join(format!("{}-{}-{number}", suite.name(), &hash[..6])));
        let is_finished =
            |dir: &PathBuf| Results::load(dir).is_ok_and(|results| results.missing() == 0);
        dirs.into_iter().find(|dir| !is_finished(dir)).unwrap_or_default()
    }

    /// Makes `dir` the home of the runs, so that they stay out of the user's own.
    pub(super) fn keep_runs_in(&mut self, dir: &Path) {
        self.settings.home.data = dir.into();
        self.settings.hidden.push(dir.into());
    }

    async fn attempt(&self, attempt: Attempt<'_>) -> Result<Stop> {
        // A `.windlass/config.toml` in the workspace is never read: the user's settings are final.
        let mut settings = self.settings.clone();
        settings.workspace = attempt.workspace.into();
        let options = &mut settings.options;
        options.db.extend(attempt.db.iter().map(|file| file.to_string_lossy().into()));
        let bare = self.bare && attempt.script.is_none();
        options.verify = attempt.verify.filter(|_| !bare).map(Into::into).or(options.verify.take());
        if attempt.script.is_some() {
            without_rules(options);
            // A script was written or approved beforehand, and nobody is there to ask.
            options.approval.take_if(|mode| *mode == Mode::Ask);
            options.verify = attempt.verify.map(Into::into);
        }
        let limits = attempt.case.limits(options.limits());
        let session = self.host.session(settings).equip(move |agent| agent.limits(limits));
        let session = match (attempt.script, self.model.clone()) {
            (Some(script), _) => session.model(script),
            (None, Some(model)) if bare => session.model(JsonProtocol(model)).bare(),
            (None, Some(_)) => session,
            (None, None) => bail!("no model was chosen"),
        };
        let warnings = self.warnings.clone();
        let session = session.on_warning(move |text| warnings.add(text)).once().await?;
        let stop = session.send(attempt.case.task()).await;
        session.close().await;

        let (stop, store, pages) = (stop?, self.store(), self.settings.home.data.join("traces"));
        let page = show::page(&store, &stop.run, &Trace::load(&store, &stop.run)?);
        std::fs::create_dir_all(&pages)?;
        std::fs::write(pages.join(format!("{}.html", stop.run)), page)?;
        Ok(stop)
    }
}

/// Turns off the rules that hold an answer back.
fn without_rules(options: &mut Options) {
    (options.require_evidence, options.review, options.plan) = (Some(false), None, None);
    (options.attempts, options.escalate) = (None, vec![]);
}

impl Subject for Tested {
    async fn run(&self, attempt: Attempt<'_>) -> Result<Stop, String> {
        self.attempt(attempt).await.map_err(|error| format!("{error:#}"))
    }

    fn store(&self) -> Store {
        self.settings.home.store()
    }

    fn command(&self, workspace: &Path, command: &str) -> impl Verifier {
        let shell = Workspace::new(&self.settings).at(workspace).shell();
        shell.read_only(false).build().verifier(command)
    }

    fn judge(&self) -> Option<Arc<dyn Model>> {
        self.judge.clone()
    }
}
