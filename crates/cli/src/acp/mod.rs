//! `windlass acp`: the Agent Client Protocol on stdin and stdout. An editor's session is one run.

mod content;
mod editor;
mod errors;
mod inquiry;
mod list;
mod thread;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, CloseSessionResponse,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest, LoadSessionRequest,
    LoadSessionResponse, McpCapabilities, NewSessionRequest, NewSessionResponse,
    PromptCapabilities, PromptRequest, PromptResponse, SessionCapabilities,
    SessionCloseCapabilities, SessionId, SessionListCapabilities,
};
use agent_client_protocol::{Agent, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;
use windlass::Host;
use windlass::host::Options;

use self::errors::no_session;
use self::thread::Thread;
use crate::signals::Signals;

#[derive(Default)]
struct Threads(Mutex<BTreeMap<String, Arc<Thread>>>);

impl Threads {
    fn all(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Arc<Thread>>> {
        windlass_runtime::lock(&self.0)
    }

    fn add(&self, name: &SessionId, thread: Thread) {
        self.all().insert(name.to_string(), Arc::new(thread));
    }

    fn get(&self, name: &SessionId) -> Option<Arc<Thread>> {
        self.all().get(&name.to_string()).cloned()
    }
}

pub(crate) async fn serve(flags: &Options) -> Result<()> {
    let (host, threads) = (&Host::new(), &Threads::default());
    let has_forms = &AtomicBool::new(false);
    let mut signals = Signals::listen()?;
    let serving = Agent
        .v1()
        .name("windlass")
        .on_receive_request(
            async |request: InitializeRequest, responder, _| {
                let forms = request.client_capabilities.elicitation;
                has_forms.store(forms.is_some_and(|it| it.supports_form()), Ordering::Relaxed);
                responder.respond(abilities())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, link| {
                let made = Thread::new(host, &request, flags, link).map(|thread| {
                    let name = thread.name();
                    threads.add(&name, thread);
                    NewSessionResponse::new(name)
                });
                let thread = made.as_ref().ok().and_then(|made| threads.get(&made.session_id));
                responder.respond_with_result(made)?;
                thread.inspect(|thread| thread.offer_commands());
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, link| {
                if let Some(open) = threads.get(&request.session_id) {
                    open.cancel();
                    open.close().await;
                }
                let loaded = Thread::load(host, &request, flags, link)
                    .map(|thread| threads.add(&request.session_id, thread));
                responder.respond_with_result(loaded.map(|()| LoadSessionResponse::new()))?;
                threads.get(&request.session_id).inspect(|thread| thread.offer_commands());
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, _| {
                let Some(thread) = threads.get(&request.session_id) else {
                    return responder.respond_with_error(no_session(&request.session_id));
                };
                // The connection must go on reading, for permissions and for a cancel.
                let working = thread.prompt(request.prompt, has_forms.load(Ordering::Relaxed));
                tokio::spawn(async move {
                    responder.respond_with_result(working.await.map(PromptResponse::new))
                });
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ListSessionsRequest, responder, _| {
                responder.respond_with_result(list::page(host, &request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: CloseSessionRequest, responder, _| {
                let Some(thread) = threads.all().remove(&request.session_id.to_string()) else {
                    return responder.respond_with_error(no_session(&request.session_id));
                };
                thread.cancel();
                thread.close().await;
                responder.respond(CloseSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                threads.get(&cancel.session_id).inspect(|thread| thread.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new());
    let outcome = tokio::select! {
        outcome = serving => outcome,
        _ = signals.next() => Ok(()),
    };
    let open = std::mem::take(&mut *threads.all());
    open.values().for_each(|thread| thread.cancel());
    for thread in open.values() {
        thread.close().await;
    }
    Ok(outcome?)
}

fn abilities() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .session_capabilities(sessions)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true));
    let about = Implementation::new("windlass", env!("CARGO_PKG_VERSION"));
    InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(abilities).agent_info(about)
}
