//! An editor's thread of conversation, which the protocol calls a session.

use std::sync::Arc;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    AvailableCommandsUpdate, ContentBlock, LoadSessionRequest, McpServer, NewSessionRequest,
    SessionId, SessionUpdate, StopReason,
};
use tokio::sync::{OnceCell, watch};
use windlass::host::{CustomCommands, Environment, Options, Source};
use windlass::{Fault, Host, Observer, Reason, RunId, RunInfo, Session, Settings, Store};
use windlass_host::host_data;

use super::content;
use super::editor::{Editor, Link};
use super::errors::{coded, invalid, saying};
use super::inquiry::Questioner;
use crate::display::warn;

type Result<T> = std::result::Result<T, Error>;

pub(super) struct Thread {
    host: Host,
    run: RunId,
    settings: Settings,
    editor: Editor,
    /// Opened at the first prompt, so that a slow MCP server holds up no other thread.
    session: OnceCell<Session>,
    cancels: watch::Sender<()>,
}

impl Thread {
    pub(super) fn new(
        host: &Host,
        request: &NewSessionRequest,
        flags: &Options,
        link: Link,
    ) -> Result<Self> {
        let settings = with_flags(
            Settings::load(content::workspace(&request.cwd)?).map_err(coded)?,
            flags,
            &request.mcp_servers,
        )?;
        let run = Store::new_id();
        let editor = Editor::new(link, SessionId::new(run.as_str()), &settings.workspace);
        Ok(Self::of(host, run, settings, editor))
    }

    /// Takes up any earlier run, and plays its history to the editor.
    pub(super) fn load(
        host: &Host,
        request: &LoadSessionRequest,
        flags: &Options,
        link: Link,
    ) -> Result<Self> {
        let (store, dir) = (host.store().map_err(coded)?, content::workspace(&request.cwd)?);
        let run = host.find(&request.session_id.to_string(), dir).map_err(coded)?;
        let records = store.read(&run).map_err(coded)?;
        let settings = Settings::recorded(&host_data(&records), Some(dir), &Environment::current())
            .map_err(coded)?;
        let settings = with_flags(settings, flags, &request.mcp_servers)?;
        let editor = Editor::new(link, request.session_id.clone(), &settings.workspace);
        let info = RunInfo::new(run.clone(), store.dir(&run));
        for record in &records {
            editor.echo_user(&record.event);
            editor.record(&info, record);
        }
        Ok(Self::of(host, run, settings, editor))
    }

    fn of(host: &Host, run: RunId, settings: Settings, editor: Editor) -> Self {
        let (host, session, cancels) = (host.clone(), OnceCell::new(), watch::Sender::new(()));
        Self { host, run, settings, editor, session, cancels }
    }

    pub(super) fn name(&self) -> SessionId {
        SessionId::new(self.run.as_str())
    }

    /// Tells the editor of the user's and the project's commands, once it knows the session.
    pub(super) fn offer_commands(&self) {
        let commands = CustomCommands::load(&self.settings);
        commands.warnings.iter().for_each(warn);
        if !commands.found.is_empty() {
            let offer =
                AvailableCommandsUpdate::new(commands.found.iter().map(content::command).collect());
            self.editor.send(SessionUpdate::AvailableCommandsUpdate(offer));
        }
    }

    pub(super) fn cancel(&self) {
        self.cancels.send_replace(());
        self.session.get().inspect(|session| session.interrupt());
    }

    /// Waits for the prompt in hand to stop, and ends the jobs and the MCP servers.
    pub(super) async fn close(&self) {
        if let Some(session) = self.session.get() {
            session.close().await.iter().for_each(|job| warn(format_args!("ended: {job}")));
        }
    }

    /// Works on a prompt. A cancel counts from this call on, even before the work is first polled.
    pub(super) fn prompt(
        self: Arc<Self>,
        blocks: Vec<ContentBlock>,
        has_forms: bool,
    ) -> impl Future<Output = Result<StopReason>> {
        let cancels = self.cancels.subscribe();
        async move { self.work(blocks, has_forms, cancels).await }
    }

    async fn work(
        &self,
        blocks: Vec<ContentBlock>,
        has_forms: bool,
        mut cancels: watch::Receiver<()>,
    ) -> Result<StopReason> {
        let mut message = content::message(blocks).map_err(invalid)?;
        message.text =
            CustomCommands::load(&self.settings).expand(&message.text).unwrap_or(message.text);
        let open = || {
            let editor = self.editor.clone();
            let session = self.host.session(self.settings.clone()).named(self.run.clone());
            let (link, name) = (editor.link.clone(), editor.session.clone());
            session
                .ask_user(Questioner { link, session: name, has_forms })
                .equip(move |agent| agent.observer(editor.clone()).person(editor.clone()))
                .on_warning(|text| warn(text))
                .into_future()
        };
        let session = tokio::select! {
            biased;
            _ = cancels.changed() => return Ok(StopReason::Cancelled),
            session = self.session.get_or_try_init(open) => session.map_err(coded)?,
        };
        let stop = session.send(message).await.map_err(coded)?;
        let detail = stop.detail.unwrap_or_default();
        let reason = match stop.reason {
            _ if cancels.has_changed().unwrap_or(true) => return Ok(StopReason::Cancelled),
            Reason::Answered => return Ok(StopReason::EndTurn),
            Reason::Interrupted | Reason::AwaitingApproval => return Ok(StopReason::Cancelled),
            Reason::Failed if self.editor.fault() == Some(Fault::Auth) => {
                return Err(saying(Error::auth_required(), detail));
            }
            Reason::Failed => return Err(saying(Error::internal_error(), detail)),
            Reason::MaxTokens | Reason::MaxCost => StopReason::MaxTokens,
            Reason::MaxSteps | Reason::MaxToolCalls | Reason::Timeout => {
                StopReason::MaxTurnRequests
            }
            _ => StopReason::EndTurn,
        };
        self.editor.announce(&format!("\n\nStopped ({}): {detail}", stop.reason));
        Ok(reason)
    }
}

fn with_flags(settings: Settings, flags: &Options, servers: &[McpServer]) -> Result<Settings> {
    let mut layer = flags.clone();
    layer.mcp_servers = content::servers(servers).map_err(invalid)?;
    settings.with_layer(layer, Source::CommandLine).map_err(coded)
}
