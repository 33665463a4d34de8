//! What an agent is made of, as its runs see it.

use std::sync::Arc;

use windlass_core::{
    ErrorCode, Event, FORMAT_VERSION, Message, Observation, Origin, Record, Role, RunId, Setup,
};

use crate::registry::Registry;
use crate::{
    Error, Middleware, Model, Observer, Person, Secrets, Stepper, Store, UserMessage, Verifier,
    clock,
};

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) setup: Setup,
    /// The system prompt without what is about this agent's own role and answer.
    pub(crate) shared_system: String,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) fallback_model: Option<Arc<dyn Model>>,
    pub(crate) summary_model: Option<Arc<dyn Model>>,
    pub(crate) escalation: Vec<Arc<dyn Model>>,
    pub(crate) tools: Registry,
    pub(crate) middleware: Vec<Arc<dyn Middleware>>,
    pub(crate) verifiers: Vec<Arc<dyn Verifier>>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) person: Option<Arc<dyn Person>>,
    pub(crate) stepper: Option<Arc<dyn Stepper>>,
    pub(crate) secrets: Secrets,
    pub(crate) store: Store,
    pub(crate) keeps_tools_open: bool,
}

impl Parts {
    /// Brings the setup in line with the parts.
    pub(crate) fn settled(mut self) -> Arc<Self> {
        self.setup.model = self.model.info();
        self.setup.fallback_model = self.fallback_model.as_ref().map(|model| model.info());
        self.setup.summary_model = self.summary_model.as_ref().map(|model| model.info());
        self.setup.tools = self.tools.entries().map(|entry| entry.spec.clone()).collect();
        self.setup.verifiers = self.verifiers.iter().map(|check| check.name().to_owned()).collect();
        self.setup.escalation = self.escalation.iter().map(|model| model.info()).collect();
        self.setup.check = self.verifiers.iter().find_map(|check| check.command()).map(Into::into);
        self.setup.snapshots = self.observers.iter().any(|it| it.snapshots().is_some());
        for text in self.setup.check.iter_mut().chain([&mut self.setup.system]) {
            self.secrets.mask(text);
        }
        Arc::new(self)
    }

    pub(crate) fn model_for(&self, role: Role) -> &Arc<dyn Model> {
        let other = match role {
            Role::Fallback => self.fallback_model.as_ref(),
            Role::Escalated(place) => self.escalation.get(place),
            Role::Summary => self.summary_model.as_ref(),
            _ => None,
        };
        other.unwrap_or(&self.model)
    }

    /// These parts around the model that `run` has escalated to, which its sub-agents use too.
    pub(crate) fn as_escalated_in(&self, run: &RunId) -> Result<Self, Error> {
        let mut parts = Self { escalation: vec![], ..self.clone() };
        if !self.escalation.is_empty() {
            let attempt = self.store.state(run)?.attempt();
            parts.model = self.model_for(self.setup.role_in(attempt)).clone();
        }
        Ok(parts)
    }

    /// The first record of a run.
    pub(crate) fn started(&self, run: &RunId, task: UserMessage, origin: Option<Origin>) -> Record {
        let UserMessage { text: mut task, images, mut earlier } = task;
        let mut steps = 1..;
        for message in &mut earlier {
            match message {
                Message::User { text, .. } | Message::Notice { text } => self.secrets.mask(text),
                Message::Step { step, reply, observations } => {
                    *step = steps.next().unwrap_or_default();
                    let lost = Observation::error(ErrorCode::Interrupted, "no result was kept");
                    observations.resize(reply.calls().count(), lost);
                    observations.iter_mut().for_each(|seen| self.secrets.mask(&mut seen.text));
                }
            }
        }
        self.secrets.mask(&mut task);
        let setup = Box::new(self.setup.clone());
        let event = Event::Started {
            version: FORMAT_VERSION,
            run: run.clone(),
            task,
            images,
            setup,
            origin,
            earlier,
        };
        Record::new(event, clock::wall_ms(), 0)
    }

    /// The events by which this agent takes up a run that had the `recorded` setup.
    pub(crate) fn reopening(&self, recorded: &Setup) -> Vec<Event> {
        let mut setup = Box::new(self.setup.clone());
        setup.system.clone_from(&recorded.system);
        let changed = (*setup != *recorded).then_some(Event::Configured { setup });
        [Event::Resumed].into_iter().chain(changed).collect()
    }
}

pub(crate) fn add_paragraph(prompt: &mut String, text: &str) {
    *prompt = format!("{prompt}\n\n{}", text.trim()).trim().into();
}
