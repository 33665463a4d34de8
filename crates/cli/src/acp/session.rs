//! An editor's session: its first prompt starts a run, and each later one resumes it.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    ContentBlock, LoadSessionRequest, NewSessionRequest, SessionId, StopReason,
};
use anyhow::{Result, bail};
use tokio::sync::{Mutex, watch};
use windlass::tools::McpServers;
use windlass::{Agent, Observer, Reason, RunId, RunInfo, Store};

use super::content;
use super::editor::{Editor, Link};
use crate::assemble;
use crate::config::{self, Settings};
use crate::home::Home;
use crate::options::Options;

pub(super) struct Session {
    run: RunId,
    settings: Settings,
    editor: Editor,
    /// Made at the first prompt, which picks what is remembered, and locked while one is worked on,
    /// so that prompts take turns.
    agent: Mutex<Option<(Agent, McpServers)>>,
    cancels: watch::Sender<()>,
}

impl Session {
    pub(super) fn new(request: &NewSessionRequest, flags: &Options, link: Link) -> Result<Self> {
        let mut settings = Settings::load(Some(&request.cwd), flags)?;
        settings.options.mcp_servers.extend(content::servers(&request.mcp_servers)?);
        let run = Store::new_id();
        let editor = Editor::new(link, SessionId::new(run.as_str()), &settings.workspace);
        Ok(Self::of(run, settings, editor))
    }

    /// Takes up any earlier run, and plays its history to the editor.
    pub(super) fn load(request: &LoadSessionRequest, flags: &Options, link: Link) -> Result<Self> {
        let store = Home::find()?.store();
        let run = store.find(&request.session_id.to_string())?;
        let records = store.read(&run)?;
        let mut settings =
            Settings::recorded(&config::host_data(&records), Some(&request.cwd), flags)?;
        settings.options.mcp_servers.extend(content::servers(&request.mcp_servers)?);
        let editor = Editor::new(link, request.session_id.clone(), &settings.workspace);
        let info = RunInfo::new(run.clone(), store.dir(&run));
        for record in &records {
            editor.echo_user(&record.event);
            editor.record(&info, record);
        }
        Ok(Self::of(run, settings, editor))
    }

    fn of(run: RunId, settings: Settings, editor: Editor) -> Self {
        Self { run, settings, editor, agent: Mutex::default(), cancels: watch::Sender::new(()) }
    }

    pub(super) fn name(&self) -> SessionId {
        SessionId::new(self.run.as_str())
    }

    pub(super) fn cancel(&self) {
        self.cancels.send_replace(());
    }

    /// Waits for the prompt in hand to stop, and ends the MCP servers.
    pub(super) async fn close(&self) {
        if let Some((_, servers)) = self.agent.lock().await.take() {
            servers.shutdown().await;
        }
    }

    /// Works on a prompt. A cancel counts from this call on, even before the work is first polled.
    pub(super) fn prompt(
        self: Arc<Self>,
        blocks: Vec<ContentBlock>,
    ) -> impl Future<Output = Result<StopReason>> {
        let cancels = self.cancels.subscribe();
        async move { self.work(blocks, cancels).await }
    }

    async fn work(
        &self,
        blocks: Vec<ContentBlock>,
        mut cancels: watch::Receiver<()>,
    ) -> Result<StopReason> {
        let message = content::message(blocks)?;
        let mut slot = self.agent.lock().await;
        let (agent, _) = match &mut *slot {
            Some(made) => made,
            None => {
                let (agent, servers) = tokio::select! {
                    made = assemble::agent(&self.settings, &message.text) => made?,
                    _ = cancels.changed() => return Ok(StopReason::Cancelled),
                };
                slot.insert((
                    agent.observer(self.editor.clone()).person(self.editor.clone()).build()?,
                    servers,
                ))
            }
        };
        let run = match agent.store().has(&self.run) {
            true => agent.resume(agent.store().open(&self.run)?).with_message(message),
            false => agent.start_named(self.run.clone(), message)?,
        };
        let remote = run.remote();
        let mut finishing = std::pin::pin!(run.finish());
        let stop = tokio::select! {
            biased;
            _ = cancels.changed() => {
                remote.interrupt();
                return Ok(finishing.await.map(|_| StopReason::Cancelled)?);
            }
            stop = &mut finishing => stop?,
        };
        let detail = stop.detail.unwrap_or_default();
        let reason = match stop.reason {
            Reason::Answered => return Ok(StopReason::EndTurn),
            Reason::Interrupted | Reason::AwaitingApproval => return Ok(StopReason::Cancelled),
            Reason::Failed => bail!(detail),
            Reason::MaxTokens | Reason::MaxCost => StopReason::MaxTokens,
            Reason::MaxSteps | Reason::MaxToolCalls | Reason::Timeout => {
                StopReason::MaxTurnRequests
            }
            _ => StopReason::EndTurn,
        };
        self.editor.say(&format!("\n\nStopped ({}): {detail}", stop.reason));
        Ok(reason)
    }
}
