//! A driver for the core that is all make-believe: the test plays the model, the tools and the clock.

use serde_json::{Value, json};
use windlass_core::*;

pub(crate) struct Bench {
    pub(crate) state: State,
    pub(crate) context: Context,
    pub(crate) events: Vec<Event>,
    pub(crate) now: u64,
}

pub(crate) fn setup() -> Setup {
    let mut setup = Setup::default();
    setup.system = "Be useful.".into();
    let tools = [
        ("read_file", Access::Read),
        ("bash", Access::Write),
        ("edit_file", Access::Write),
        ("update_plan", Access::Notes),
        ("delegate", Access::Delegate),
    ];
    setup.tools =
        tools.map(|(name, access)| ToolSpec::new(name, "A tool.", json!({}), access)).into();
    setup
}

impl Bench {
    pub(crate) fn new(setup: Setup) -> Self {
        Self::with_task(setup, "The task.")
    }

    pub(crate) fn with_task(setup: Setup, task: &str) -> Self {
        let mut bench =
            Self { state: State::default(), context: Context::default(), events: vec![], now: 0 };
        let (run, task, setup) = (RunId::new("run"), task.into(), Box::new(setup));
        bench.record(Event::Started {
            version: FORMAT_VERSION,
            run,
            task,
            images: vec![],
            setup,
            origin: None,
            earlier: vec![],
        });
        bench
    }

    pub(crate) fn record(&mut self, event: Event) {
        assert!(self.state.admits(&event), "out of order: {event:?}");
        let record = Record::new(event, 0, self.now);
        self.state.apply(&record);
        self.context.apply(&record.event);
        self.events.push(record.event);
    }

    /// Carries out all that needs nobody, and returns the first effect that does.
    pub(crate) fn next(&mut self) -> Effect {
        loop {
            match self.state.next(self.now) {
                Effect::Record(event) => self.record(event),
                Effect::Compact(compaction) => self.record(self.context.compact(&compaction)),
                Effect::Wait(until) => self.now = until.min(self.state.deadline_ms()),
                other => return other,
            }
        }
    }

    pub(crate) fn ask(&mut self) -> Ask {
        match self.next() {
            Effect::Ask(ask) => ask,
            other => panic!("expected a request, got {other:?}"),
        }
    }

    pub(crate) fn stop(&mut self) -> Stop {
        match self.next() {
            Effect::Stop(stop) => stop,
            other => panic!("expected a stop, got {other:?}"),
        }
    }

    pub(crate) fn request(&mut self, ask: Ask) {
        let prompt = self.context.prompt_for(&ask, "output");
        self.record(Event::Requested { ask, digest: String::new(), prompt });
    }

    /// Answers the next request, which uses just the input that was estimated for it.
    pub(crate) fn reply(&mut self, blocks: Vec<Block>) -> Ask {
        let ask = self.ask();
        self.request(ask);
        let mut reply = Reply::new(blocks);
        reply.usage = Usage::new(ask.input_tokens, 10);
        self.record(Event::Replied { purpose: ask.purpose, step: ask.step, reply });
        ask
    }

    pub(crate) fn say(&mut self, text: &str) -> Ask {
        self.reply(vec![Block::text(text)])
    }

    pub(crate) fn fail(&mut self, error: ModelError) {
        let ask = self.ask();
        self.request(ask);
        self.record(Event::ModelFailed { error, usage: Usage::default() });
    }

    pub(crate) fn start(&mut self, call: &Call, grant: &Grant) {
        let (name, args) = (call.name.clone(), call.args.clone());
        self.record(Event::CallStarted { call: call.id, name, args, allowance: grant.allowance });
    }

    pub(crate) fn observe(&mut self, call: &Call, observation: Observation) {
        self.record(Event::Observed { call: call.id, name: call.name.clone(), observation });
    }

    /// Runs the next call, if one may start.
    pub(crate) fn run_call(&mut self, observation: Observation, took_ms: u64) {
        if let Effect::Start(call, grant) = self.next() {
            self.start(&call, &grant);
            self.now += took_ms;
            self.observe(&call, observation);
        }
    }

    /// A whole step of one call.
    pub(crate) fn step(&mut self, tool: &str, args: Value, observation: impl Into<Observation>) {
        self.reply(vec![Block::call(tool, args)]);
        self.run_call(observation.into(), 1);
    }

    pub(crate) fn notices(&self) -> Vec<NoticeKind> {
        let kinds = self.events.iter().filter_map(|event| match event {
            Event::Notice { kind, .. } => Some(*kind),
            _ => None,
        });
        kinds.collect()
    }

    pub(crate) fn sent(&self) -> String {
        serde_json::to_string(&self.context).unwrap()
    }
}
