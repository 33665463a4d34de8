//! Which hosts commands may reach: those that were named, and those that a person agrees to.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Mutex;

use tokio::sync::{mpsc, oneshot};
use windlass_core::{Answer, Question};
use windlass_net::{HostRule, is_public};
use windlass_runtime::CallContext;

use crate::lock;

/// A question, and where its answer goes.
type Asked = (Question, oneshot::Sender<Answer>);

pub(super) struct Access {
    rules: Vec<HostRule>,
    /// By `host:port`. Only "always" outlasts the command.
    answers: Mutex<HashMap<String, Answer>>,
    /// The calls that can put a question to a person.
    askers: Mutex<Vec<mpsc::UnboundedSender<Asked>>>,
    /// A package manager opens many connections at once, and one question is enough.
    turn: tokio::sync::Mutex<()>,
}

impl Access {
    pub(super) fn new(rules: Vec<HostRule>) -> Self {
        let (answers, askers, turn) = Default::default();
        Self { rules, answers, askers, turn }
    }

    pub(super) fn command_starts(&self) {
        lock(&self.answers).retain(|_, answer| *answer == Answer::Always);
    }

    pub(super) fn lists(&self, host: &str, port: u16) -> bool {
        self.rules.iter().any(|rule| rule.allows(host, port))
    }

    /// Whether a name that is allowed may lead to `address`.
    pub(super) fn lists_address(&self, address: SocketAddr) -> bool {
        let (ip, port) = (address.ip(), address.port());
        is_public(ip)
            || self.lists(&ip.to_string(), port)
            || ip.is_loopback() && self.lists("localhost", port)
    }

    /// Asks for `target`, a `host:port`, unless that was answered. The error says what to do.
    pub(super) async fn request(&self, target: &str, reason: &str) -> Result<(), String> {
        let known = || lock(&self.answers).get(target).cloned();
        let answer = match known() {
            Some(answer) => Some(answer),
            None => {
                let _turn = self.turn.lock().await;
                match known() {
                    Some(answer) => Some(answer),
                    None => self.ask(target, reason).await,
                }
            }
        };
        match answer {
            Some(Answer::No(why)) => Err(format!("The user said no. {why}").trim_end().into()),
            Some(_) => Ok(()),
            None => {
                let rule = target.strip_suffix(":443").or(target.strip_suffix(":80"));
                let rule = rule.unwrap_or(target);
                Err(format!(
                    "The user can allow that with --allow-domain {rule}, or all hosts with --allow-network."
                ))
            }
        }
    }

    async fn ask(&self, target: &str, reason: &str) -> Option<Answer> {
        let question = Question::new(reason, target).rule(format!("connect to {target}"));
        let (reply, answer) = oneshot::channel();
        lock(&self.askers).iter().rfind(|it| !it.is_closed())?.send((question, reply)).ok()?;
        let answer = answer.await.ok()?;
        lock(&self.answers).insert(target.into(), answer.clone());
        Some(answer)
    }

    /// Does `work`, and meanwhile puts questions to the person behind `context`. One that is open
    /// when the work ends is waited for, since it is still on their screen.
    pub(super) async fn asking<T>(
        &self,
        context: &CallContext,
        work: impl Future<Output = T>,
    ) -> T {
        let (asker, mut questions) = mpsc::unbounded_channel::<Asked>();
        lock(&self.askers).retain(|asker| !asker.is_closed());
        lock(&self.askers).push(asker);
        let (finished, mut is_finished) = oneshot::channel::<()>();
        let working = async {
            let _finished = finished;
            work.await
        };
        let answering = async move {
            while let Some((question, reply)) =
                tokio::select! { biased; _ = &mut is_finished => None, it = questions.recv() => it }
            {
                tokio::select! {
                    answer = context.ask(question) => drop(answer.map(|it| reply.send(it))),
                    () = context.cancelled() => {}
                }
            }
        };
        tokio::join!(working, answering).0
    }
}
