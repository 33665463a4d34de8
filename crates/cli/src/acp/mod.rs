//! `windlass acp`: the Agent Client Protocol on stdin and stdout. An editor's session is one run.

mod content;
mod editor;
mod session;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse,
    LoadSessionRequest, LoadSessionResponse, McpCapabilities, NewSessionRequest,
    NewSessionResponse, PromptCapabilities, PromptRequest, PromptResponse, SessionId,
};
use agent_client_protocol::{Agent, Error, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;

use self::session::Session;
use crate::options::Options;
use crate::signals::Signals;

#[derive(Default)]
struct Sessions(Mutex<BTreeMap<String, Arc<Session>>>);

impl Sessions {
    fn all(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Arc<Session>>> {
        windlass_runtime::lock(&self.0)
    }

    fn add(&self, name: &SessionId, session: Session) {
        self.all().insert(name.to_string(), Arc::new(session));
    }

    fn get(&self, name: &SessionId) -> Option<Arc<Session>> {
        self.all().get(&name.to_string()).cloned()
    }
}

pub(crate) async fn serve(flags: &Options) -> Result<()> {
    let sessions = &Sessions::default();
    let mut signals = Signals::listen()?;
    let serving = Agent
        .v1()
        .name("windlass")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(abilities()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, link| {
                let made = Session::new(&request, flags, link).map(|session| {
                    let name = session.name();
                    sessions.add(&name, session);
                    NewSessionResponse::new(name)
                });
                responder.respond_with_result(made.map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, link| {
                if let Some(open) = sessions.get(&request.session_id) {
                    open.cancel();
                    open.close().await;
                }
                let loaded = Session::load(&request, flags, link)
                    .map(|session| sessions.add(&request.session_id, session));
                responder.respond_with_result(
                    loaded.map(|()| LoadSessionResponse::new()).map_err(refusal),
                )
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, _| {
                let Some(session) = sessions.get(&request.session_id) else {
                    return responder.respond_with_error(refusal(anyhow::anyhow!(
                        "there is no session {}",
                        request.session_id
                    )));
                };
                // The connection must go on reading, for permissions and for a cancel.
                let working = session.prompt(request.prompt);
                tokio::spawn(async move {
                    responder.respond_with_result(
                        working.await.map(PromptResponse::new).map_err(refusal),
                    )
                });
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                sessions.get(&cancel.session_id).inspect(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new());
    let outcome = tokio::select! {
        outcome = serving => outcome,
        _ = signals.next() => Ok(()),
    };
    let open = std::mem::take(&mut *sessions.all());
    open.values().for_each(|session| session.cancel());
    for session in open.values() {
        session.close().await;
    }
    Ok(outcome?)
}

fn abilities() -> InitializeResponse {
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true));
    let about = Implementation::new("windlass", env!("CARGO_PKG_VERSION"));
    InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(abilities).agent_info(about)
}

/// Editors show an error's message, and seldom its data.
fn refusal(error: anyhow::Error) -> Error {
    let mut refusal = Error::internal_error();
    refusal.message = format!("{error:#}");
    refusal
}
