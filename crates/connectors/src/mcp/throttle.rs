//! A bound on how many of a server's own requests may wait for their answers.
//!
//! The SDK answers each in a task of its own. A server that asks faster than it reads would fill
//! the memory with those, and waiting for it to read would block its replies. So the rest are
//! passed over.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;

const MOST_UNANSWERED: usize = 256;

pub(super) struct Throttle<T> {
    inner: T,
    unanswered: Arc<Mutex<HashSet<RequestId>>>,
}

impl<T> Throttle<T> {
    pub(super) fn new(inner: T) -> Self {
        Self { inner, unanswered: Arc::default() }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Throttle<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(answer) => Some(answer.id.clone()),
            JsonRpcMessage::Error(answer) => answer.id.clone(),
            _ => None,
        };
        let (sending, unanswered) = (self.inner.send(message), self.unanswered.clone());
        async move {
            let sent = sending.await;
            if let Some(id) = answered {
                unanswered.lock().unwrap_or_else(PoisonError::into_inner).remove(&id);
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.inner.receive().await?;
            let JsonRpcMessage::Request(request) = &message else { return Some(message) };
            let mut unanswered = self.unanswered.lock().unwrap_or_else(PoisonError::into_inner);
            if unanswered.len() < MOST_UNANSWERED && unanswered.insert(request.id.clone()) {
                return Some(message);
            }
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}
