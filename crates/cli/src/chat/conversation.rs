//! The agent, which stays loaded, and the run that each message carries on.

use anyhow::{Context, Result};
use windlass::tools::McpServers;
use windlass::{Agent, Event, Journal, NoticeKind, Reason, Record, Run, RunId, State, Stop, Store};
use windlass_core::tokens;

use super::front::{Front, Job};
use super::mentions;
use super::undone::Undone;
use crate::assemble::{self, Models};
use crate::config::Settings;
use crate::display::{Line, NOTE};
use crate::exit::{self, misuse};
use crate::options::{Options, on};

/// Why the work that a line set going stopped, if it set any going.
pub(super) type Outcome = Result<Option<Reason>>;

pub(super) struct Conversation {
    pub(super) settings: Settings,
    /// There is none before the first message.
    pub(super) run: Option<RunId>,
    models: Models,
    agent: Agent,
    servers: McpServers,
}

impl Conversation {
    /// `None` if the user did not wait for it.
    pub(super) async fn open(front: &mut impl Front, settings: Settings) -> Result<Option<Self>> {
        Self::around(Models::named(&settings.options).map_err(misuse)?, front, settings).await
    }

    async fn around(
        models: Models,
        front: &mut impl Front,
        settings: Settings,
    ) -> Result<Option<Self>> {
        let assembling = assemble::agent_around(models.clone(), &settings, Some(""));
        let Some(parts) = front.watch(Job::Setup, assembling).await else { return Ok(None) };
        let (agent, servers) = parts?;
        let agent = front.attach(agent).build().map_err(misuse)?;
        front.stand_at(settings.options.model_name(), State::default());
        Ok(Some(Self { settings, run: None, models, agent, servers }))
    }

    pub(super) async fn close(self) {
        self.servers.shutdown().await;
    }

    /// Builds the agent anew under `flags`. If that fails, the old one stays.
    pub(super) async fn configure(&mut self, front: &mut impl Front, flags: Options) -> Result<()> {
        let settings = self.settings.clone().with_flags(&flags)?;
        let fresh = match flags.model {
            Some(_) => Self::open(front, settings).await,
            None => Self::around(self.models.clone(), front, settings).await,
        };
        let fresh = fresh?.context("nothing was changed")?;
        let run = self.run.clone();
        std::mem::replace(self, Self { run, ..fresh }).close().await;
        self.take_stand(front).map(drop)
    }

    pub(super) async fn set_planning(&mut self, front: &mut impl Front, plan: bool) -> Result<()> {
        if on(self.settings.options.plan) == plan {
            return Ok(());
        }
        self.configure(front, Options { plan: Some(plan), ..Options::default() }).await
    }

    pub(super) fn store(&self) -> &Store {
        self.agent.store()
    }

    pub(super) fn started(&self) -> Result<&RunId> {
        self.run.as_ref().context("the conversation has no message yet")
    }

    pub(super) fn journal(&self) -> Result<Journal> {
        Ok(self.store().open(self.started()?)?)
    }

    pub(super) fn records(&self) -> Result<Vec<Record>> {
        Ok(self.store().read(self.started()?)?)
    }

    pub(super) fn undone(&self) -> Result<Undone> {
        Ok(Undone::of(self.store(), self.started()?))
    }

    /// Tells the front where the run stands, and gives its journal if it has begun.
    pub(super) fn take_stand(&self, front: &mut impl Front) -> Result<Option<Journal>> {
        let journal = self.run.is_some().then(|| self.journal()).transpose()?;
        let state = journal.as_ref().map(|journal| journal.state().clone());
        front.stand_at(self.settings.options.model_name(), state.unwrap_or_default());
        Ok(journal)
    }

    pub(super) async fn send(&mut self, front: &mut impl Front, text: &str) -> Outcome {
        // A message is never summarised, so one that does not fit would end the conversation.
        let (size, window) = (tokens::estimate(text), self.models.main.info().context_window);
        anyhow::ensure!(
            size <= window / 4 * 3,
            "the message was not sent: it has about {size} tokens, and the model's window has {window}. Save the text as a file, and name that."
        );
        self.leave_approved_plan(front).await?;
        let mut message = mentions::message(text.trim(), &self.settings.workspace)?;
        let Some(journal) = self.take_stand(front)? else {
            let run = self.agent.start(message)?;
            self.run = Some(run.id().clone());
            return follow(front, run).await;
        };
        if let Some(note) = self.undone()?.take_note()? {
            message.text = format!("{note}\n\n{}", message.text);
        }
        follow(front, self.agent.resume(journal).with_message(message)).await
    }

    /// Carries on where the run stopped, with no new message.
    pub(super) async fn go_on(&mut self, front: &mut impl Front) -> Outcome {
        let journal = self.journal()?;
        if journal.state().stop().is_some_and(|stop| stop.reason == Reason::Answered) {
            anyhow::bail!("the last request is finished; send a message");
        }
        follow(front, self.agent.resume(journal)).await
    }

    pub(super) async fn compact(&mut self, front: &mut impl Front) -> Result<()> {
        let journal = self.journal()?;
        let before = journal.state().context_tokens();
        anyhow::ensure!(journal.state().stop().is_some(), "the run is unfinished; /continue first");
        let run = self.agent.compact(journal);
        front.watch(Job::Compaction(run.remote()), run.finish()).await.transpose()?;
        let after = self.journal()?.state().context_tokens();
        front.note(&format!("the context had about {before} tokens, and has about {after}"));
        Ok(())
    }

    /// Has the model only read until the user approves its plan.
    pub(super) async fn begin_planning(&mut self, front: &mut impl Front) -> Result<()> {
        if self.leave_approved_plan(front).await? {
            // A run plans anew only when the setting changes, so it must see it off first.
            let run = self.agent.resume(self.journal()?);
            run.remote().interrupt();
            run.finish().await?;
        }
        self.set_planning(front, true).await
    }

    /// Turns planning off if the run's plan was approved, and says whether it was.
    async fn leave_approved_plan(&mut self, front: &mut impl Front) -> Result<bool> {
        if self.run.is_none() || !on(self.settings.options.plan) {
            return Ok(false);
        }
        let latest = self.records()?.into_iter().rev().find_map(|record| match record.event {
            Event::Notice { kind: NoticeKind::PlanApproved, .. } => Some(true),
            Event::Notice { kind: NoticeKind::PlanFirst, .. } => Some(false),
            Event::Configured { setup } if !setup.policy.plan_first => Some(false),
            _ => None,
        });
        if latest == Some(true) {
            self.set_planning(front, false).await?;
        }
        Ok(latest == Some(true))
    }
}

async fn follow(front: &mut impl Front, run: Run) -> Outcome {
    let stop = front.watch(Job::Request(run.remote()), run.finish()).await.transpose()?;
    let Some(Stop { reason, answer, detail, .. }) = stop else { return Ok(None) };
    answer.iter().for_each(|answer| front.answered(answer));
    let next = match reason {
        Reason::Answered => return Ok(Some(reason)),
        _ if !front.is_attended() => "",
        _ if exit::code(reason) == 3 => "\nA new message has new budgets.",
        _ => "\nSend a message, or /continue.",
    };
    let detail = detail.unwrap_or_default();
    front.say(Line::each(NOTE, &format!("stopped ({reason}): {detail}{next}")));
    Ok(Some(reason))
}
